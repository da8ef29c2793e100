// Where no gradient is to be taken any more, a Detach only stands in the way of other passes.
#include "passes/rules.h"

namespace twite::rules {

Rule drop_detaches() {
  return [](Rewriter& /*rewriter*/, const Node& node, Operands operands) {
    return node.as<op::Detach>() != nullptr ? operands[0] : Value();
  };
}

}  // namespace twite::rules
