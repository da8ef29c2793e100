// Dropping what a graph does not need, without copying the rest.
#pragma once

#include <span>

#include "graph/graph.h"

namespace twite {

// As remove_dead_code, for the nodes of `order`, which are left in that order. No other is needed.
// Gives each value's new id, or kNoValue. The values keep their order.
std::vector<ValueId> prune(Graph& graph, std::span<const int32_t> order);

}  // namespace twite
