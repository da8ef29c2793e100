// Moves each Quantize to a grid up past the operators that only move elements, to the product or
// the layer that can round to it. Where it meets a Dequantize from the same grid, both go.
#include "passes/dequantized.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

constexpr int kMostHoistedSteps = 8;

class Hoisting {
 public:
  Hoisting(const Rewriter& rewriter, Value scale, Value zero_point, const Grid& grid)
      : rewriter_(rewriter),
        origin_(rewriter.builder().origin()),
        target_{{}, {}, scale, zero_point},
        grid_(grid) {}

  // The integers of clamp(x).
  // NOLINTNEXTLINE(misc-no-recursion): no deeper than kMostHoistedSteps.
  Value quantized(Value x, Unary clamp, int steps) const {
    const IntegerRange kept = range_of(grid_, clamp);
    const IntegerRange all = range_of(grid_, {});
    if (kept.low == all.low && kept.high == all.high) clamp = {};

    const bool is_ours = steps > 0 && rewriter_.uses(x) <= 1;
    if (const auto source = as_dequantized(x); source && have_same_levels(source->grid(), grid_)) {
      if (clamp.is_identity() && source->grid() == grid_) return source->integers;
      // Rounding to the same levels once more, even after a clamp, is rounding once.
      const auto rounded = made_by<op::Quantize>(source->integers);
      if (is_ours && rounded && rewriter_.uses(source->integers) <= 1 &&
          rounded->operands[0].dtype() == DType::kF32 &&
          grid_of(rounded->operands[1], rounded->operands[2]) == source->grid()) {
        return quantized(rounded->operands[0], clamp, steps - 1);
      }
    }
    std::optional<Made<Op>> made = is_ours ? maker_of(x) : std::nullopt;
    const auto* map = made ? std::get_if<op::Map>(&made->op) : nullptr;
    Builder& builder = rewriter_.builder();
    if (map != nullptr && is_sound_clamp(map->unary) && clamp.is_identity()) {
      return quantized(made->operands[0], map->unary, steps - 1);
    }
    if (made && is_any_of<op::Reshape, op::Transpose, op::Pad, op::Concat>(made->op)) {
      for (Value& operand : made->operands) operand = quantized(operand, clamp, steps - 1);
      builder.set_origin(made->origin);
      return builder.add(made->op, made->operands);
    }
    builder.set_origin(origin_);
    const Dequantized shaped = target_.with(builder.add(op::Map{clamp}, {x}));
    return builder.add(op::Quantize{}, {shaped.integers, shaped.scale, shaped.zero_point});
  }

 private:
  const Rewriter& rewriter_;
  OriginPtr origin_;
  Dequantized target_;  // Only its scale and zero point.
  Grid grid_;
};

}  // namespace

Rule hoist_quantize() {
  return [](Rewriter& rewriter, const Node& node, Operands operands) -> Value {
    if (node.as<op::Quantize>() == nullptr || operands[0].dtype() != DType::kF32) return {};
    const Node* maker = rewriter.builder().graph().producer(operands[0].id());
    const bool is_plain = node.as<op::Quantize>()->axis == 0 && node.as<op::Quantize>()->block == 1;
    if (is_plain && maker != nullptr && epilogue_of(maker->op) != nullptr)
      return {};  // It is there.
    const std::optional<Grid> grid = grid_of(operands[1], operands[2]);
    if (!grid || dtype_bits(grid->dtype) < 8) return {};
    return Hoisting(rewriter, operands[1], operands[2], *grid)
        .quantized(operands[0], {}, kMostHoistedSteps);
  };
}

}  // namespace twite::rules
