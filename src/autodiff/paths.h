// Which values of a graph depend on which, and whether a gradient can go back that way.
#pragma once

#include <unordered_map>

#include "autodiff/autodiff.h"

namespace twite::autodiff {

using Flags = std::vector<bool>;

// Remembers what it found out about each region, so regions must outlive it.
class Paths {
 public:
  // How a node's result depends on its operand. Both are given by their places.
  Reach through(const Graph& graph, const Node& node, size_t operand, size_t result);

  // For each value, whether a gradient can flow from it to one of `sources`.
  Flags varied_by(const Graph& graph, std::span<const ValueId> sources);

  // For each value, the best way in which one of `targets` depends on it.
  std::vector<Reach> reach_of(const Graph& graph, std::span<const ValueId> targets);

 private:
  using Table = std::vector<std::vector<Reach>>;  // By output, and then by input.

  // The first `carried` outputs after the condition are fed back, as in a Loop's body.
  const Table& table_of(const Graph& region, int carried);

  std::unordered_map<const Graph*, Table> tables_;
};

}  // namespace twite::autodiff
