// Divides a graph between an accelerator and the CPU.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "runtime/backend_choice.h"

namespace twite {

struct Partition {
  struct Run {
    size_t first = 0;
    size_t count = 0;
  };
  std::vector<Run> parts;  // Of the nodes, in order. They go to the accelerator.
  // By node: why it is in no part. Empty too for one that the runtime does without computing.
  std::vector<std::string> reasons;
};

// Puts the nodes in an order that gives the fewest parts. `refusals` has, for each node as they
// are now, the accelerator's reason not to take it. If it takes all that compute, they all go
// there. Otherwise a group of them stays on the CPU if it is too small to pay for its copies.
Partition partition(Graph& graph, std::vector<std::string> refusals);

// The same, by what the accelerator says. Fails if the offload is strict, and leaves anything.
Partition partition_for(const Offload& offload, Graph& graph);

// A run of the graph's nodes, with what goes in and what comes out. `uses` is count_uses()'s.
Part part_of(const Graph& graph, std::span<const Node> nodes, std::span<const int> uses);

}  // namespace twite
