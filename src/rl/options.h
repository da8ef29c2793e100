// How an agent learns. twite/c/agent.h explains the fields.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/safetensors/safetensors.h"

namespace twite::rl {

enum class Kind : uint8_t { kTabular, kDqnOnModel, kDqn };

// Each use of the seed has its own stream. A network's first weights take the lowest ones.
inline constexpr uint64_t kExplorationStream = uint64_t{1} << 32;
inline constexpr uint64_t kReplayStream = kExplorationStream + 1;
inline constexpr uint64_t kFirstEpisodeStream = kExplorationStream + 2;

// The defaults are a DQN's. docs/q-learning.md gives the reasons.
struct Options {
  uint64_t seed = 0;
  double discount = 0.99;
  double learning_rate = 3e-3;
  int64_t decay_updates = 5000;
  double exploration_start = 1;
  double exploration_end = 0.05;
  int64_t exploration_steps = 10000;

  bool double_q = true;
  int64_t n_steps = 5;
  int64_t batch_size = 64;
  int64_t replay_capacity = 100000;
  bool prioritized = false;
  double priority_exponent = 0.6;
  double importance_exponent = 0.5;
  int64_t warmup_steps = 1000;
  int64_t update_every = 4;
  int64_t update_count = 1;
  int64_t target_every = 0;
  double target_rate = 0.1;
  int64_t averaged_updates = 500;
  double huber_delta = 0;
  double clip_norm = 10;
  int64_t threads = 1;

  std::vector<int64_t> hidden = {64, 64};
  bool layer_norm = true;
  bool dueling = true;

  double exploration_after(int64_t steps) const;
  double learning_rate_after(int64_t updates) const;
};

// The options that a caller has set. The rest depend on the kind of agent.
class Choices {
 public:
  // These fail with kInvalidArgument for a value out of its range. `name` is a field's.
  void set(const std::string& name, double value);
  void set_hidden(std::vector<int64_t> sizes);
  void set_seed(uint64_t seed) { seed_ = seed; }

  // Fails with kInvalidArgument for a choice that would have no effect.
  Options resolve(Kind kind) const;

 private:
  std::map<std::string, double> numbers_;
  std::optional<std::vector<int64_t>> hidden_;
  uint64_t seed_ = 0;
};

// Only those that this kind has.
void save_options(const Options& options, Kind kind, safetensors::Contents& contents);
Options saved_options(const safetensors::File& file, Kind kind);

}  // namespace twite::rl
