// The parts of a quantized model that training cannot change.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace twite::train {

// The named constants that are dequantized, maybe after being moved about.
std::vector<std::string> quantized_weights(const Graph& graph);

// Refuses to train those, and tells the ways out. `subject` starts the sentence.
[[noreturn]] void fail_quantized(const std::string& subject);

// For each value, a Quantize that rounds it on its way to `output`, or null. What gradient such a
// value has, as through a scale that is computed from it, is not the whole of its effect.
std::vector<const Node*> roundings_before(const Graph& graph, ValueId output);

}  // namespace twite::train
