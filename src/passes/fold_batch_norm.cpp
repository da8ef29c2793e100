// Folds a constant scale or shift of each channel into the weights and the bias of the product
// before it. A batch norm is one of each. The weights become a view, and are not read here.
#include <cmath>

#include "passes/products.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

// A constant's elements, one for each channel. An absent value gives zeros.
std::vector<double> by_channel(Value value, int64_t channels) {
  std::vector<double> elements = value ? constant_of(value)->load().to_floats() : std::vector{0.0};
  if (elements.size() == 1) elements.resize(static_cast<size_t>(channels), double{elements[0]});
  return elements;
}

// The axis of the weights that runs along the result's channels.
std::optional<int> channel_axis(const OpenProduct& product) {
  if (const auto* matmul = std::get_if<op::MatMul>(&product.op)) {
    return product.weights.rank() - (matmul->transpose_b ? 2 : 1);
  }
  const auto* transposed = std::get_if<op::ConvTranspose>(&product.op);
  if (transposed == nullptr) return 0;
  if (transposed->groups == 1) return 1;
  const bool depthwise =
      product.weights.size(0) == transposed->groups && product.weights.size(1) == 1;
  return depthwise ? std::optional(0) : std::nullopt;
}

bool scale_weights(OpenProduct& product, const std::vector<double>& scale) {
  const ConstantPtr weights = constant_of(product.weights);
  const std::optional<int> axis = channel_axis(product);
  std::vector<float> factors(scale.begin(), scale.end());
  const auto is_finite = [](float factor) { return std::isfinite(factor); };
  if (!weights || !axis || product.residual || weights->count() == 0 ||
      !std::all_of(factors.begin(), factors.end(), is_finite)) {
    return false;
  }
  product.weights =
      product.x.builder().add_constant(scaled_constant(weights, *axis, std::move(factors)));
  return true;
}

Value fold_into(const Rewriter& rewriter, BinaryFn fn, Value x, Value constant) {
  if (!constant_of(constant)) return {};
  std::optional<OpenProduct> product = open_product(rewriter, x);
  if (!product || !product->is_by_channel(constant)) return {};
  const int64_t channels = product->result.size(-1).constant().value_or(0);
  // A scalar is folded only into weights that are there already, which bounds the bias's size.
  const ConstantPtr weights = constant_of(product->weights);
  const int64_t most = std::max(constant_of(constant)->count(), weights ? weights->count() : 0);
  if (channels == 0 || channels > most || (product->bias && !constant_of(product->bias))) return {};

  std::vector<double> change = by_channel(constant, channels);
  for (double& element : change) {
    if (fn == BinaryFn::kSub) element = -element;
    if (fn == BinaryFn::kDiv) element = 1 / element;
  }
  const bool scales = fn == BinaryFn::kMul || fn == BinaryFn::kDiv;
  if (scales && !scale_weights(*product, change)) return {};
  if (product->bias || !scales) {
    std::vector<double> bias = by_channel(product->bias, channels);
    for (size_t i = 0; i < bias.size(); ++i) {
      bias[i] = scales ? bias[i] * change[i] : bias[i] + change[i];
    }
    product->bias = make::constant(x.builder(), Tensor::from_floats(DType::kF32, {channels}, bias));
  }
  return product->add();
}

Value fold_scale_or_shift(Rewriter& rewriter, const Node& node, Operands operands) {
  const auto* binary = node.as<op::Binary>();
  if (binary == nullptr) return {};
  const BinaryFn fn = binary->fn;
  const bool commutes = fn == BinaryFn::kAdd || fn == BinaryFn::kMul;
  if (!commutes && fn != BinaryFn::kSub && fn != BinaryFn::kDiv) return {};
  const bool swap = commutes && constant_of(operands[0]);
  return fold_into(rewriter, fn, operands[swap ? 1 : 0], operands[swap ? 0 : 1]);
}

}  // namespace

Rule fold_batch_norm() { return fold_scale_or_shift; }

}  // namespace twite::rules
