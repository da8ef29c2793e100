// The portable rewrites that prepare a graph for inference.
#pragma once

#include <string>
#include <vector>

#include "base/cancel.h"
#include "base/function_ref.h"
#include "graph/builder.h"

namespace twite {

struct Tap;

struct PassOptions {
  Evaluator evaluator;
  std::vector<std::string> disabled;  // From optimization_names().
  Cancellation cancellation;
  bool before_gradients = false;     // The graph is yet to be differentiated, so nothing is fused.
  std::vector<Tap>* taps = nullptr;  // Values to keep track of. See passes/taps.h.
};

// The passes that can be turned off, in the order in which they first run.
const std::vector<std::string>& optimization_names();

// The result has the same inputs and outputs, and computes the same up to rounding.
Graph optimize(const Graph& graph, const PassOptions& options);
Graph optimize(Graph&& graph, const PassOptions& options);

// Replaces each composite that `takes_whole` refuses by its primitives, in regions too.
using TakesWhole = FunctionRef<bool(const Graph& owner, const Node& node)>;
Graph decompose_composites(const Graph& graph, TakesWhole takes_whole);
Graph decompose_composites(Graph&& graph, TakesWhole takes_whole);

}  // namespace twite
