// The end of a model: its last layer with weights, and the nodes from there to an output.
#pragma once

#include "passes/rewriter.h"

namespace twite::train {

struct Tail {
  const Node* layer = nullptr;  // A MatMul, Conv or ConvTranspose, whose operand 1 is the weight.
  std::vector<const Node*> rest;
};

// Fails with kUnsupported if the output does not come from one such layer alone.
Tail find_tail(const Graph& graph, ValueId output);

// What the rest of the tail makes of `logits`, which take the place of the layer's result but have
// another number of classes. Only the nodes that move or pool elements are repeated. `copy` holds
// the tail's graph. Fails with kUnsupported for a node that mixes classes with positions.
Value repeat_tail(const Tail& tail, const Rewriter& copy, Value logits);

}  // namespace twite::train
