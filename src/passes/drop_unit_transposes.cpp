// A transpose that moves only axes of size 1 is a reshape, which is free. This comes after
// sink_transposes, which needs to see them all.
#include "passes/axis_order.h"
#include "passes/rules.h"

namespace twite::rules {

Rule drop_unit_transposes() {
  return [](Rewriter& /*rewriter*/, const Node& node, Operands operands) -> Value {
    const auto* transpose = node.as<op::Transpose>();
    if (transpose == nullptr) return {};
    const Shape shape = operands[0].shape();
    if (!moves_nothing(shape, transpose->order)) return {};
    return make::reshape(operands[0], permuted(shape, transpose->order));
  };
}

}  // namespace twite::rules
