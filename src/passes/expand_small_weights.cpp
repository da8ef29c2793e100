// Turns a small dequantized constant that no product or layer has taken into floats, which saves a
// step of each run. One of a single element is always a float, so that other passes can read it.
#include "passes/dequantized.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

Rule expand_up_to(int64_t most) {
  return [most](Rewriter& rewriter, const Node& node, Operands operands) -> Value {
    if (node.as<op::Dequantize>() == nullptr) return {};
    const ConstantPtr integers = constant_of(operands[0]);
    if (!integers || integers->count() > most) return {};
    const Value value = rewriter.builder().add(node.op, operands);
    const ConstantPtr real = real_constant_of(value);
    return real ? make::constant(rewriter.builder(), real->load()) : value;
  };
}

}  // namespace

Rule expand_scalars() { return expand_up_to(1); }

Rule expand_small_weights() {
  constexpr int64_t kMostExpanded = 4096;  // Enough for a bias or a normalization's scale.
  return expand_up_to(kMostExpanded);
}

}  // namespace twite::rules
