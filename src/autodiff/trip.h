// One trip of a loop, forwards and backwards, as a single graph. loop.cpp cuts it in two.
#pragma once

#include "autodiff/tape.h"

namespace twite::autodiff {

// A term of an invariant's gradient that is better formed once, from all trips' values.
struct LiftedTerm {
  std::optional<op::Gather> gather;  // Without one, the term is transpose(first) second.
  ValueId first = kNoValue;          // With one, these are the indices and the updates.
  ValueId second = kNoValue;
};

struct TripGradient {
  size_t operand = 0;      // Of the loop.
  ValueId sum = kNoValue;  // For an invariant, what was not lifted, which may be nothing.
  std::vector<LiftedTerm> lifted;
};

struct TripSeed {
  size_t result = 0;  // Of the loop.
  ValueId input = kNoValue;
};

struct TripGraph {
  Graph graph;  // Its first inputs are the body's, and its outputs are the body's.
  std::vector<TripSeed> carried_seeds;
  std::vector<TripSeed> item_seeds;
  std::vector<TripGradient> carried;  // In the order of their seeds.
  std::vector<TripGradient> invariants;
  std::vector<ValueId> stored;  // What the way back reads of the way forwards, and cannot redo.
};

// `wanted` is by the loop's operand, and `seeded` by its result. They agree on carried values.
// What the gradient assumes about sizes is required of `builder`.
TripGraph differentiate_trip(Builder& builder, Context& context, const Graph& body, size_t carried,
                             const Flags& wanted, const Flags& seeded);

// Adds to `builder` the nodes that lead to `targets`, from the values that `copies` already has.
void copy_up_to(Builder& builder, const Graph& graph, std::span<const ValueId> targets,
                std::vector<Value>& copies);

}  // namespace twite::autodiff
