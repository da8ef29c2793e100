// Dropping what a graph does not need, without copying the rest.
#pragma once

#include <span>

#include "graph/graph.h"

namespace twite {

// Whether it is a Measure, an If or a Loop. Other nodes may need one without reading a result of
// it.
bool binds_symbols(const Node& node);

// As remove_dead_code, for the nodes of `order`, which are left in that order. No other is needed.
// Gives each value's new id, or kNoValue. The values keep their order.
std::vector<ValueId> prune(Graph& graph, std::span<const int32_t> order);

}  // namespace twite
