// Computes in float32 what the file computes in 16-bit floats. Results stay wide from one node to
// the next; only a cast that the file asks for, and the graph's outputs, round them.
#include <unordered_map>

#include "passes/dequantized.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

bool is_narrow(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16; }

bool only_moves(const Op& op) {
  return is_any_of<op::Cast, op::Reshape, op::Transpose, op::Broadcast, op::Slice, op::Pad,
                   op::Concat, op::Gather>(op);
}

// A trainer's float32 copy of a weight is not rounded, since its gradient would be too, and a small
// one would become 0. Nor is a quantized weight, which would have to be expanded for it.
bool stays_unrounded(const Rewriter& rewriter, Value x) {
  if (const std::optional<Dequantized> coded = as_dequantized(x)) {
    return !rewriter.builder().depends_on_data(coded->integers);
  }
  return rewriter.options().before_gradients && !maker_of(x);
}

class Widening {
 public:
  Value operator()(Rewriter& rewriter, const Node& node, Operands operands) {
    const auto* cast = node.as<op::Cast>();
    if (cast != nullptr && is_narrow(cast->dtype) && operands[0].dtype() == DType::kF32 &&
        stays_unrounded(rewriter, operands[0])) {
      const Value narrow = make::cast(operands[0], cast->dtype);
      computed_.emplace(narrow.id(), operands[0]);
      return narrow;
    }

    // Narrow data, such as an embedding table, stays narrow until something computes with it.
    const auto calls_for_it = [&](Value x) {
      return only_moves(node.op) ? computed_.contains(x.id()) : is_narrow(x.dtype());
    };
    if (std::none_of(operands.begin(), operands.end(), calls_for_it)) return {};

    std::vector<Value> wide;
    for (Value operand : operands) wide.push_back(widened(operand));
    const Value result = rewriter.builder().add(node.op, wide);
    const DType dtype = rewriter.source().type(node.outputs[0]).dtype;
    if (result.dtype() == dtype) return result;
    const Value narrow = make::cast(result, dtype);
    computed_.emplace(narrow.id(), result);
    return narrow;
  }

 private:
  Value widened(Value x) {
    if (!is_narrow(x.dtype())) return x;
    if (const auto found = computed_.find(x.id()); found != computed_.end()) return found->second;
    Value& wide = converted_[x.id()];
    if (!wide) wide = make::cast(x, DType::kF32);
    return wide;
  }

  // By a narrow value: the wide one that it is rounded from, or that is converted from it.
  std::unordered_map<ValueId, Value> computed_;
  std::unordered_map<ValueId, Value> converted_;
};

}  // namespace

Rule widen_floats() { return Widening(); }

}  // namespace twite::rules
