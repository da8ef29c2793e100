// The reference backend: plain scalar code for every primitive and element type, and the oracle for
// everything else.
#pragma once

#include "backends/backend.h"
#include "graph/builder.h"

namespace twite {

const Backend& reference_backend();

// An Evaluator. It takes composites too, and Reshape, but not Measure, If or Loop.
std::vector<Tensor> evaluate_node(const Graph& graph, const Node& node,
                                  std::span<const Tensor> operands);

// The same, for work that can be cancelled: a few bytes of a file can ask for hours of arithmetic.
Evaluator evaluator_under(const Cancellation& cancellation);

}  // namespace twite
