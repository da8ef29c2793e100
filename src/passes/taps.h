// Looking at a graph's intermediate values without changing how it is optimized. As an output, a
// value would keep its node from being fused, and so from the very kernel that is in doubt.
#pragma once

#include "passes/rewriter.h"

namespace twite {

// Follows one value through the passes. Where they leave it only in another layout or as integers,
// `views` lead back to it. It is lost where it is fused into its reader.
struct Tap {
  struct View {
    Op op;
    std::vector<ConstantPtr> constants;  // The operands after the first.
  };
  ValueId value = kNoValue;  // Also for one that is lost.
  std::vector<View> views;   // The last is applied first.
};

// As rewrite(), and moves `options.taps` to the result.
Graph rewrite_with_taps(const Graph& graph, const Rule& rule, const PassOptions& options);

// The graph with further outputs from `place` on: for each tap that is not lost, its first value.
Graph with_tapped_outputs(Graph graph, std::span<const Tap> taps, size_t place,
                          const PassOptions& options);

}  // namespace twite
