// Does elementwise work before a broadcast instead of after it, and drops the broadcasts that
// attention does by itself. A padding mask then stays one row, and shared key heads stay shared.
#include "passes/rules.h"

namespace twite::rules {
namespace {

// What `x` is broadcast from, if each of its sizes is known to be either 1 or x's. Otherwise x.
Value before_broadcast(Value x) {
  const auto wide = made_by<op::Broadcast>(x);
  if (!wide) return x;
  const Value narrow = wide->operands[0];
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (narrow.size(axis) != 1 && narrow.size(axis) != x.size(axis)) return x;
  }
  return narrow;
}

// The keys or values whose heads `x` repeats, or absent.
Value before_repeat(Value x) {
  const auto joined = made_by<op::Reshape>(x);
  if (!joined || joined->operands[0].rank() != 5) return {};
  const Value repeated = joined->operands[0];
  const Value once = before_broadcast(repeated);
  const Shape shape{x.size(0), repeated.size(1), 1, x.size(2), x.size(3)};
  const Shape whole{shape[0], shape[1], repeated.size(2), shape[3], shape[4]};
  if (once.shape() != shape || repeated.shape() != whole) return {};
  return make::reshape(once, {shape[0], shape[1], shape[3], shape[4]});
}

Value narrow_attention(const op::Attention& op, Operands operands) {
  std::vector<Value> narrow(operands.begin(), operands.end());
  if (narrow.size() > 3) narrow[3] = before_broadcast(narrow[3]);
  if (op.orders == op::Attention().orders) {
    const Value key = before_repeat(operands[1]);
    const Value value = before_repeat(operands[2]);
    if (key && value && key.size(1) == value.size(1)) {
      narrow[1] = key;
      narrow[2] = value;
    }
  }
  return operands[0].builder().add(op, narrow);
}

Value sink_broadcast(Rewriter& rewriter, const Node& node, Operands operands) {
  if (const auto* attention = node.as<op::Attention>())
    return narrow_attention(*attention, operands);
  const Shape& shape = rewriter.source().type(node.outputs[0]).shape;
  if (node.as<op::Broadcast>() != nullptr) {
    return make::broadcast(before_broadcast(operands[0]), shape);
  }
  if (!is_any_of<op::Map, op::Binary, op::Select, op::Cast>(node.op)) return {};
  std::vector<Value> narrow;
  for (Value operand : operands) {
    // A size that broadcasts only if it turns out to be 1 is left to the check that is there.
    for (int axis = 0; axis < operand.rank(); ++axis) {
      if (operand.size(axis) != 1 && operand.size(axis) != shape[axis]) return {};
    }
    narrow.push_back(before_broadcast(operand));
  }
  return make::broadcast(rewriter.builder().add(node.op, narrow), shape);
}

}  // namespace

Rule sink_broadcasts() { return sink_broadcast; }

}  // namespace twite::rules
