// Along which axis of a model's inputs and of its output the examples lie.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "formats/model_file.h"

namespace twite::train {

struct ExampleAxes {
  static constexpr int kNone = -1;  // An input, such as a scalar or a mask, that serves them all.

  std::vector<int> inputs;  // By input of the graph.
  int output = 0;
  int64_t fixed = 0;  // The batch size, if it was fixed at export.
};

// The first axis, unless `chosen`, a name, or what `graph` does along it tells of another. `graph`
// may be null. Fails with kInvalidArgument if the first input has no axis `chosen`.
ExampleAxes find_example_axes(std::span<const Spec> inputs, const Spec& output, const Graph* graph,
                              std::optional<int> chosen);

// All inputs of a model, the optional ones too, with any number of examples allowed.
std::vector<Spec> with_free_batch(std::vector<Spec> inputs, const ExampleAxes& axes);

}  // namespace twite::train
