// Moves a clamp into the Standardize before it. That saves a sweep each way, and the gradient then
// needs neither's result.
#include "passes/rules.h"

namespace twite::rules {

Rule fuse_standardize() {
  return [](Rewriter& rewriter, const Node& node, Operands operands) -> Value {
    const auto* map = node.as<op::Map>();
    if (map == nullptr || map->unary.fn != UnaryFn::kClamp) return {};
    const auto reshape = made_by<op::Reshape>(operands[0]);
    const Value result = reshape ? reshape->operands[0] : operands[0];
    auto made = made_by<op::Standardize>(result);
    if (!made || !made->op.activation.is_identity() || rewriter.uses(operands[0]) != 1 ||
        rewriter.uses(result) > 1) {
      return {};
    }
    made->op.activation = map->unary;
    rewriter.builder().set_origin(made->origin);
    return make::reshape(rewriter.builder().add(made->op, made->operands), operands[0].shape());
  };
}

}  // namespace twite::rules
