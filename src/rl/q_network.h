// A model that gives the value of each action, with the plans that run it and train it.
#pragma once

#include <memory>

#include "rl/options.h"
#include "rl/steps.h"
#include "train/learner.h"

namespace twite::rl {

class QNetwork {
 public:
  using Weights = std::span<const std::byte>;  // A copy of the learner's. Empty for its own.

  // Fails with kInvalidArgument for a model that does not map observations to values.
  QNetwork(const ModelSource& source, const Options& options);

  const Spaces& spaces() const { return spaces_; }
  train::Learner& learner() { return learner_; }
  const train::Learner& learner() const { return learner_; }

  // Fails with kInvalidInput if the model cannot take these numbers.
  void check(Observation observation);

  Tensor new_batch(int64_t rows) const;  // Room for observations, in float32.

  // The results of these three are valid until the next call of the same one. A batch has
  // `batch_size` rows. Values that are not finite are kNotFinite.
  std::span<const float> values(Observation observation, Weights weights);
  std::span<const float> batch_values(const Tensor& observations, Weights weights,
                                      const Cancellation& cancellation);

  // One update. A row of `chosen` holds the example's weight at its action, and else zeros.
  struct Update {
    double loss;
    std::span<const float> errors;  // Value less target, in the shape of `chosen`.
  };
  Update learn(const Tensor& observations, const Tensor& chosen, const Tensor& targets,
               const Cancellation& cancellation);

 private:
  // What the model takes.
  struct Input {
    DType dtype;
    Dims example;
    int64_t rows;  // The fewest that a batch can have.
  };
  static Input input_of(const ModelSource& source, const Options& options);

  void take(Observation observation);  // Into `single_input_`.
  TensorView batch_input(const Tensor& observations) const;
  const TensorView& run_single(Weights weights);

  const Input input_;
  train::Learner learner_;
  train::Plan single_;
  train::Plan batch_;
  train::Plan learning_;
  Tensor single_input_;
  Tensor converted_;  // A batch, if the model does not take float32.
  const Spaces spaces_;
};

}  // namespace twite::rl
