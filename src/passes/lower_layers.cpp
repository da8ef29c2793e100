// Turns dropout and batch normalization into the arithmetic that later passes fold and fuse.
#include "graph/decompose.h"
#include "passes/rules.h"

namespace twite::rules {

Rule lower_layers() {
  return [](Rewriter& /*rewriter*/, const Node& node, Operands operands) {
    const bool is_layer = is_any_of<op::Dropout, op::BatchNorm>(node.op);
    return is_layer ? decompose(node.op, operands)[0] : Value();
  };
}

}  // namespace twite::rules
