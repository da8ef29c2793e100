// Finds the scales of a product that a file computes in integers and scales afterwards, as in
// float(MatMulInteger(x, w)) * (x_scale * w_scale). An importer writes such a product in float64,
// where it is exact. Here it becomes a float32 one again, and a scale that is computed in the run
// moves to x's Dequantize. fold_batch_norm then takes the constant one.
#include "passes/dequantized.h"
#include "passes/products.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

Value product_in_float32(const Rewriter& rewriter, Value sums) {
  const Value whole = before_reshape(sums);
  const auto rounded = made_by<op::Cast>(whole);
  if (!rounded || whole.dtype() != DType::kI32 || rewriter.uses(sums) != 1 ||
      rewriter.uses(whole) != 1) {
    return {};
  }
  const std::optional<Made<Op>> product = product_of_steps(before_reshape(rounded->operands[0]));
  if (!product) return {};
  rewriter.builder().set_origin(product->origin);
  return make::reshape(rewriter.builder().add(product->op, product->operands), sums.shape());
}

// Some files add an int32 bias first.
Value sums_in_float32(const Rewriter& rewriter, Value sums) {
  const auto sum = made_by<op::Binary>(sums);
  if (!sum || sum->op.fn != BinaryFn::kAdd || rewriter.uses(sums) != 1) {
    return product_in_float32(rewriter, sums);
  }
  const Value y = product_in_float32(rewriter, sum->operands[0]);
  return y ? y + make::cast(sum->operands[1], DType::kF32) : Value();
}

Value with_scale_of_input(const Rewriter& rewriter, Value y, Value factor) {
  std::optional<OpenProduct> open = open_product(rewriter, y);
  if (!open || open->bias || open->residual || constant_of(factor) ||
      !open->is_by_channel(factor)) {
    return {};
  }
  std::optional<Dequantized> x = as_dequantized(open->x);
  if (!x || scalar_of(x->scale) != 1.0F) return {};

  Value computed = before_reshape(factor);
  Value fixed;
  if (const auto both = made_by<op::Binary>(computed); both && both->op.fn == BinaryFn::kMul) {
    for (const size_t side : {0, 1}) {
      if (!constant_of(both->operands[side])) continue;
      fixed = both->operands[side];
      computed = both->operands[1 - side];
    }
  }
  if (product(computed.shape()) != 1) return {};
  x->scale = make::reshape(computed, x->scale.shape());
  open->x = x->add();
  return fixed ? open->add() * reshape_in_place(fixed, factor.shape()) : open->add();
}

}  // namespace

Rule fold_integer_scales() {
  return [](Rewriter& rewriter, const Node& node, Operands operands) -> Value {
    if (const auto* cast = node.as<op::Cast>(); cast != nullptr && is_float(cast->dtype)) {
      const Value y = cast->dtype == DType::kF64 ? Value() : sums_in_float32(rewriter, operands[0]);
      return y ? make::cast(y, cast->dtype) : Value();
    }
    const auto* binary = node.as<op::Binary>();
    if (binary == nullptr || binary->fn != BinaryFn::kMul) return {};
    const Value scaled = with_scale_of_input(rewriter, operands[0], operands[1]);
    return scaled ? scaled : with_scale_of_input(rewriter, operands[1], operands[0]);
  };
}

}  // namespace twite::rules
