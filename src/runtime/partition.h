// Divides a graph between an accelerator and the CPU.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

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

// Why the CPU must compute a node for which the accelerator gave `refusal`. Empty if it need not.
std::string reason_to_leave(const Node& node, const std::string& refusal);

// Puts the nodes in an order that gives the fewest parts. `refusals` has, for each node as they
// are now, the accelerator's reason not to take it. If it takes all that compute, they all go
// there. Otherwise a group of them stays on the CPU if it is too small to pay for its copies.
Partition partition(Graph& graph, std::vector<std::string> refusals);

}  // namespace twite
