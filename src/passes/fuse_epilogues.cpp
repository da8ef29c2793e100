// Moves a bias, a residual and an activation into the product before them.
#include "passes/dequantized.h"
#include "passes/products.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

Value fuse_sum(const Rewriter& rewriter, Value x, Value other) {
  std::optional<OpenProduct> product = open_product(rewriter, x);
  if (!product) return {};
  const Shape shape = product->result.shape();
  // The kernels for quantized weights pack their bias.
  const bool may_be_bias =
      !as_dequantized(product->weights) || !other.builder().depends_on_data(other);
  if (may_be_bias && !product->bias && product->is_by_channel(other) &&
      twite::product(other.shape()) == shape.back()) {
    product->bias = make::reshape(other, {shape.back()});
  } else if (!product->residual && other.shape() == product->seen) {
    product->residual = make::reshape(other, shape);
  } else {
    return {};
  }
  return product->add();
}

Value fuse_into_product(Rewriter& rewriter, const Node& node, Operands operands) {
  if (const auto* map = node.as<op::Map>(); map != nullptr && !row_of(map->unary.fn).gives_bool) {
    std::optional<OpenProduct> product = open_product(rewriter, operands[0]);
    if (!product) return {};
    product->activation = map->unary;
    return product->add();
  }
  const auto* binary = node.as<op::Binary>();
  if (binary == nullptr || binary->fn != BinaryFn::kAdd) return {};
  // The product moves to this node's place, so the later of two is the one that disturbs least.
  const size_t later = rewriter.is_later(operands[0], operands[1]) ? 0 : 1;
  const Value fused = fuse_sum(rewriter, operands[later], operands[1 - later]);
  return fused ? fused : fuse_sum(rewriter, operands[1 - later], operands[later]);
}

}  // namespace

Rule fuse_epilogues() { return fuse_into_product; }

}  // namespace twite::rules
