// Folds a constant scale or shift of each channel into the weights and the bias of the product
// before it. A batch norm is one of each. The weights become a view, and are not read here.
#include <cmath>

#include "passes/dequantized.h"
#include "passes/products.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

// A constant's elements, one for each channel. An absent value gives zeros.
std::vector<double> by_channel(Value value, int64_t channels) {
  std::vector<double> elements =
      value ? real_constant_of(value)->load().to_floats() : std::vector{0.0};
  if (elements.size() == 1) elements.resize(static_cast<size_t>(channels), double{elements[0]});
  return elements;
}

// Quantized weights take the factors in their scales, which stay above 0.
bool scale_steps(OpenProduct& product, Dequantized weights, int axis,
                 const std::vector<double>& scale) {
  if (!constant_of(weights.integers) || (weights.op.block > 1 && weights.op.axis == axis) ||
      !std::ranges::all_of(scale, [](double factor) { return factor > 0; })) {
    return false;
  }
  const Dims shape{std::ssize(scale)};
  const Value factors =
      make::constant(product.x.builder(), Tensor::from_floats(DType::kF32, shape, scale));
  weights.scale = weights.scale * make::along_axis(factors, axis, weights.scale.rank());
  weights.zero_point = make::broadcast(weights.zero_point, weights.scale.shape());
  product.weights = weights.add();
  return true;
}

bool scale_weights(OpenProduct& product, const std::vector<double>& scale) {
  const std::optional<int> axis = channel_axis(product.op, product.weights);
  std::vector<float> factors(scale.begin(), scale.end());
  const auto is_finite = [](float factor) { return std::isfinite(factor); };
  if (!axis || product.residual || !std::all_of(factors.begin(), factors.end(), is_finite)) {
    return false;
  }
  if (const auto coded = as_dequantized(product.weights)) {
    return scale_steps(product, *coded, *axis, scale);
  }
  const ConstantPtr weights = constant_of(product.weights);
  if (!weights || weights->count() == 0) return false;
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
  const auto coded = as_dequantized(product->weights);
  const ConstantPtr weights = constant_of(coded ? coded->integers : product->weights);
  const int64_t most = std::max(constant_of(constant)->count(), weights ? weights->count() : 0);
  if (channels == 0 || channels > most || (product->bias && !real_constant_of(product->bias)))
    return {};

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
