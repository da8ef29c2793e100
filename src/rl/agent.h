// An agent that learns by Q-learning. twite/c/agent.h has the contract of each call. Calls from
// many threads take turns.
#pragma once

#include <memory>

#include "base/draws.h"
#include "rl/estimator.h"
#include "train/turns.h"

namespace twite::rl {

// What these give is valid until the next call.
class Environment {
 public:
  virtual ~Environment() = default;
  virtual const Outcome& reset(uint32_t seed) = 0;
  virtual const Outcome& step(int64_t action) = 0;
};

struct Status {
  int64_t steps = 0;
  int64_t episodes = 0;
  int64_t updates = 0;
  double exploration = 0;
  double loss = 0;
};

struct Progress {
  int64_t steps = 0;  // Of this call.
  int64_t episode_steps = 0;
  double episode_return = 0;  // For whoever moved first.
  bool ends_episode = false;
  Status agent;
};

// Gives whether to go on.
using OnProgress = FunctionRef<bool(const Progress&)>;

class Agent {
 public:
  explicit Agent(std::unique_ptr<Estimator> estimator);
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent();  // Cancels the calls that are running, and waits for them.

  static std::unique_ptr<Agent> load(const std::string& path);

  Kind kind() const { return estimator_->kind(); }
  const Spaces& spaces() const { return estimator_->spaces(); }
  Status status() const;

  int64_t explore(Observation observation, const Legal& legal = {});
  int64_t act(Observation observation, const Legal& legal = {}) const;
  void q_values(Observation observation, std::span<float> values) const;
  void observe(Observation observation, int64_t action, const Outcome& outcome,
               const CancelToken* token = nullptr);

  void learn(Environment& environment, int64_t steps, OnProgress on_progress,
             const CancelToken* token = nullptr);

  ModelSource snapshot() const;
  void export_to(const std::string& path) const;
  void save(const std::string& path, bool with_replay) const;

 private:
  static constexpr int64_t kNoAction = -1;

  void face(Observation observation, const Legal& legal, int64_t drawn);
  void restore(const safetensors::File& file);

  const std::unique_ptr<Estimator> estimator_;
  train::Turns turns_;
  Draws draws_;
  int64_t steps_ = 0;
  int64_t episodes_ = 0;

  // The situation that the next step is likely to start from: that of the latest explore() or
  // outcome. With it, observe() knows which actions were legal, and which was drawn at random.
  std::vector<float> faced_;
  std::vector<uint8_t> faced_legal_;
  int64_t drawn_ = kNoAction;
};

}  // namespace twite::rl
