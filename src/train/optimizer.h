// SGD, Adam and AdamW, with schedules, clipping and accumulation, over a subject's trained slots.
#pragma once

#include "backends/cpu/sweeps.h"
#include "formats/safetensors/safetensors.h"
#include "train/subject.h"

namespace twite::train {

// Zeros, so that the gaps between slots take no part in any sum.
Buffer zeroed(size_t bytes);

class Optimizer {
 public:
  // All that changes.
  struct State {
    int64_t updates = 0;
    int64_t pending = 0;         // How many steps `accumulated` is the sum of.
    std::optional<double> rate;  // Set once it is no longer that of the options.
    Buffer first;                // Each of these is empty where it is not needed.
    Buffer second;
    Buffer accumulated;
  };

  Optimizer(const Subject& subject, const OptimizerOptions& options);

  double learning_rate() const;
  void set_learning_rate(double rate);

  void add_scaled(const Buffer& gradients, float scale, Buffer& sum) const;

  // The gradients' norm. Fails with kNotFinite, naming the weight.
  double checked_norm(const Buffer& gradients);

  // Takes one step's gradients, whose buffer it may change or swap. A failure changes nothing else.
  void step(Buffer& gradients, float* weights);

  void save(safetensors::Contents& contents) const;
  State read(const safetensors::File& file) const;
  void restore(State state) noexcept { state_ = std::move(state); }

 private:
  State fresh_state() const;
  const char* name() const;
  cpu::UpdateRule rule_for(double scale) const;

  const Subject& subject_;
  const OptimizerOptions options_;
  cpu::Sweeps sweeps_;
  State state_;
};

}  // namespace twite::train
