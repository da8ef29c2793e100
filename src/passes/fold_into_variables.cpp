// fold_batch_norm for weights that change, as when a network with frozen batch norms is fine-tuned.
// A scale of each channel moves from a convolution's result to its weights, and a shift to its
// bias. Gradients are taken through that, so the unscaled result is neither stored nor read again.
#include "passes/dequantized.h"
#include "passes/products.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

// Whether scaling the weights is the smaller job.
bool has_fewer_weights(const OpenProduct& product) {
  // For a size that is not known yet, which is most often the batch's.
  constexpr int64_t kLikelySize = 16;
  const auto likely_elements = [&](Value x) {
    double elements = 1;
    for (const Size& size : x.shape()) {
      elements *= static_cast<double>(size.constant().value_or(kLikelySize));
    }
    return elements;
  };
  return likely_elements(product.weights) <= likely_elements(product.result);
}

Value fold_into_variable(const Rewriter& rewriter, BinaryFn fn, Value x, Value other) {
  std::optional<OpenProduct> product = open_product(rewriter, x);
  if (!product || !std::holds_alternative<op::Conv>(product->op) || product->residual ||
      constant_of(product->weights) || as_dequantized(product->weights) ||
      !product->is_by_channel(other) || twite::product(other.shape()) != product->result.size(-1)) {
    return {};
  }
  if (fn == BinaryFn::kAdd ? !product->bias : !has_fewer_weights(*product)) return {};
  const Value change = make::reshape(other, {product->result.size(-1)});
  if (product->bias) product->bias = make::binary(fn, product->bias, change);
  if (fn == BinaryFn::kMul) {
    product->weights = product->weights * make::along_axis(change, 0, product->weights.rank());
  }
  return product->add();
}

}  // namespace

Rule fold_into_variables() {
  return [](Rewriter& rewriter, const Node& node, Operands operands) -> Value {
    const auto* binary = node.as<op::Binary>();
    if (binary == nullptr || (binary->fn != BinaryFn::kMul && binary->fn != BinaryFn::kAdd)) {
      return {};
    }
    const Value folded = fold_into_variable(rewriter, binary->fn, operands[0], operands[1]);
    return folded ? folded : fold_into_variable(rewriter, binary->fn, operands[1], operands[0]);
  };
}

}  // namespace twite::rules
