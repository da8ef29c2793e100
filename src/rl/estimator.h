// Where the kinds of agent differ: how they estimate the value of an action, and improve on that.
// An Agent checks all that it passes in, and calls from one thread at a time.
#pragma once

#include "rl/options.h"
#include "rl/steps.h"
#include "runtime/model.h"

namespace twite::rl {

struct Step {
  Observation observation;
  int64_t action;
  bool random;  // Whether the action was drawn to explore, and so is not the policy's.
  const Outcome& outcome;
};

class Estimator {
 public:
  Estimator() = default;
  Estimator(const Estimator&) = delete;
  Estimator& operator=(const Estimator&) = delete;
  virtual ~Estimator() = default;

  virtual Kind kind() const = 0;
  virtual const Options& options() const = 0;
  virtual const Spaces& spaces() const = 0;

  // One number for each action, valid until the next call. The first are the best estimates, and
  // the second say how much each action is worth trying.
  virtual std::span<const float> values(Observation observation) = 0;
  virtual std::span<const float> appeal(Observation observation) = 0;

  // Takes a step in. A failure changes nothing.
  virtual void remember(const Step& step) = 0;
  // Does the work that is due after this many steps.
  virtual void improve(int64_t steps, const Cancellation& cancellation) = 0;

  virtual int64_t updates() const = 0;
  virtual double loss() const = 0;  // The latest update's, or NaN.

  // A model that gives values() for a batch of observations.
  virtual ModelSource snapshot() const = 0;

  // `contents` points into the estimator, and into what is added to `copies`.
  virtual void save(safetensors::Contents& contents, std::vector<Tensor>& copies,
                    bool with_replay) const = 0;
};

}  // namespace twite::rl
