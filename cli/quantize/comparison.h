// How a quantized model differs from the float one, in its outputs and in speed.
#pragma once

#include "quantize/samples.h"

namespace twite::cli {

struct OutputChange {
  std::string name;
  double largest_error = 0;
  double squared_errors = 0;
  double squared_values = 0;  // The float model's.
  // Rows of scores, and how many of them have their largest in the same place as before.
  size_t rows = 0;
  size_t same_rows = 0;
  size_t other_shapes = 0;  // Calls that could not be compared, as when a detector finds more.

  double relative_error() const;  // Of the root mean squares.
};

struct Comparison {
  std::vector<OutputChange> outputs;
  double float_seconds = 0;  // These two are the quickest of some runs of the first call.
  double quantized_seconds = 0;
};

// A model, whose every call starts afresh.
class Contender {
 public:
  // With `keeps_state`, a state supplies the caches of a decoder.
  Contender(const Model& model, bool keeps_state, const CancelToken& token);

  std::vector<Spec> needed_inputs() const;
  const Tensors& run(const Tensors& inputs);

 private:
  const Model& model_;
  std::optional<State> state_;
  RunOptions options_;
  Tensors outputs_;
};

Comparison compare(Contender& before, Contender& after, const Samples& samples);

}  // namespace twite::cli
