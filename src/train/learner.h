// A model's changing weights, with their optimizer. Trainers and agents are built on it. It knows
// no names of inputs and no particular loss, and serves one thread at a time.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "formats/safetensors/safetensors.h"
#include "train/options.h"
#include "train/plan.h"

namespace twite::train {

class Learner {
 public:
  // Fails with kInvalidArgument for bad options, and kUnsupported for what has no gradient.
  Learner(ModelSource source, const LearnerOptions& options, const Cancellation& cancellation = {});
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  ~Learner();

  const Subject& subject() const;  // For making plans.

  // In these calls, `inputs` are the model's that are not optional, and then the objective's. If
  // the model's batch size is fixed, they may hold any multiple of it along the subject's axes.
  // None allocates when the sizes are those of the plan's last run. One that fails changes nothing:
  // kInvalidInput is for inputs that do not fit, and kNotFinite for a loss or a gradient.

  // With other `weights`, which are a copy of weights(), it runs on those.
  void predict(Plan& plan, std::span<const TensorView> inputs, const CallOptions& call = {},
               std::span<const std::byte> weights = {});

  // One step. It gives the loss.
  double learn(Plan& plan, std::span<const TensorView> inputs, const CallOptions& call = {});

  // What that step would compute. The gradients are laid out as the subject's trained slots are,
  // and valid until the next call.
  struct Gradients {
    double loss = 0;
    const std::byte* data = nullptr;
  };
  Gradients gradients(Plan& plan, std::span<const TensorView> inputs, const CallOptions& call = {});

  // All that training changes in the model, as one block. Valid until the next step.
  std::span<const std::byte> weights() const;
  void set_weights(std::span<const std::byte> weights);  // A copy of those.

  int64_t steps() const;
  uint64_t seed() const;
  double learning_rate() const;  // The next update's.
  void set_learning_rate(double rate);

  // The model with the weights as they are now, or with a copy from earlier.
  ModelSource snapshot(std::span<const std::byte> weights = {}) const;

  // Adds its whole state, which must not change until `contents` are written. The weights have
  // their own names, and all else starts with "twite.".
  void save(safetensors::Contents& contents) const;

  // All of it, or nothing. Fails with kInvalidCheckpoint.
  void restore(const safetensors::File& file);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace twite::train
