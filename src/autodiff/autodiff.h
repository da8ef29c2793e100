// Reverse-mode differentiation, as a transform from graph to graph. A gradient is written in
// ordinary operators, so passes and backends treat it like any other computation.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "passes/passes.h"

namespace twite::autodiff {

// How one of a graph's outputs depends on one of its float inputs.
enum class Reach : uint8_t {
  kNone,     // Not at all, or only through a Detach.
  kBlocked,  // Only through operators that have no gradient, or one that is zero everywhere.
  kFlows,
};

struct Survey {
  std::vector<Reach> reach;  // For each of the inputs that were asked about.
  // A line for each node that blocks one of them, or that a gradient would have to pass and cannot:
  // "node ... (ArgMax): its result is an integer". Empty if, and only if, all can be trained.
  std::vector<std::string> obstacles;
};

// `output` and `inputs` are places in Graph::outputs and Graph::inputs.
Survey survey(const Graph& graph, size_t output, std::span<const size_t> inputs);

// The same inputs and outputs, and after them, for each of `inputs`, the gradient of the sum of the
// output's elements. That is zeros for Reach::kNone. Nothing is computed for a value that none of
// `inputs` leads to. Fails with kUnsupported, listing the survey's obstacles. May throw
// MissingFacts. Where it has to assume something about sizes it leaves a Check.
Graph differentiate(const Graph& graph, size_t output, std::span<const size_t> inputs,
                    const PassOptions& options);

}  // namespace twite::autodiff
