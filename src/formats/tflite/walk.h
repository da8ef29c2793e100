// The walk over a subgraph's operators, which gives each of its tensors a value.
//
// A value holds what its tensor stores: the integers of a quantized one, and for a complex one a
// last axis of 2.
#pragma once

#include "base/limits.h"
#include "formats/lowering/random.h"
#include "formats/tflite/operators.h"
#include "formats/tflite/state.h"

namespace twite::tflite {

// What all the subgraphs of one import share.
struct Walk {
  // Adds a subgraph's nodes to `target`, and gives its outputs. The inputs may be values of
  // enclosing builders.
  Results lower(size_t subgraph, Builder& target, std::span<const Value> inputs);

  // Counts work, in nodes, against the limit on what one import may expand to.
  void spend(int64_t count);

  const ModelInfo& model;
  const Resources& resources;
  std::span<const StateInfo> states;
  Cancellation cancellation;
  // The latest value of each state. Whoever opens a region passes those that change through it.
  std::vector<Value> state_values;
  lowering::RandomStream* random = nullptr;  // Null unless a state is OwnState::Kind::kRandom.
  int depth = 0;
  // Subgraphs that call each other twice make a small file a vast graph.
  Tally nodes{LimitKind::kNodes};
};

// Where the walk keeps the value of a variable tensor. Null for any other tensor.
Value* state_value(Walk& walk, const TensorInfo& tensor);

}  // namespace twite::tflite
