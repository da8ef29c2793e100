// Tiers round floats differently in the last bit. Where a float is then quantized, that bit now and
// then becomes a whole step, so the steps before take Backend::baseline().
#pragma once

#include <vector>

#include "graph/graph.h"

namespace twite {

// For each node, whether it is a float step whose results are rounded to a constant grid. None is
// if the model leaves a large layer in float among them, as that would cost too much speed.
std::vector<bool> rounded_steps(const Graph& graph);

}  // namespace twite
