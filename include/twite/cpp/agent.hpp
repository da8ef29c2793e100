// Agents that learn by Q-learning. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_AGENT_HPP
#define TWITE_CPP_AGENT_HPP

#include <cstdint>
#include <exception>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "../c/agent.h"
#include "model.hpp"
#include "training.hpp"

namespace twite {
inline namespace v1 {

// ---- Observations and outcomes -----------------------------------------------------------------

// An argument that borrows an array, a vector, a span or a braced list for the length of a call.
template <typename T>
class ArrayView {
 public:
  ArrayView(const T* first, size_t count) : data_(first), size_(count) {}
  ArrayView(std::initializer_list<T> items) : ArrayView(items.begin(), items.size()) {}
  template <typename Items, typename = std::enable_if_t<std::is_convertible_v<
                                decltype(std::data(std::declval<const Items&>())), const T*>>>
  ArrayView(const Items& items) : ArrayView(std::data(items), std::size(items)) {}

  // Never null, so that an empty mask is not taken for none.
  const T* data() const { return size_ == 0 ? &kNothing : data_; }
  size_t size() const { return size_; }

 private:
  static constexpr T kNothing{};
  const T* data_;
  size_t size_;
};

using Observation = ArrayView<float>;
using LegalMask = ArrayView<uint8_t>;  // 1 for each legal action, and 0 for each other.

// What came of an action. The reward belongs to whoever made the move. A loop that keeps one
// outcome, and sets it again, allocates nothing.
class Outcome {
 public:
  static Outcome running(double reward, Observation next) {
    return std::move(Outcome().set_running(reward, next));
  }
  // Nothing can follow.
  static Outcome terminated(double reward) { return std::move(Outcome().set_terminated(reward)); }
  // The episode is cut short, as by a time limit.
  static Outcome truncated(double reward, Observation next) {
    return std::move(Outcome().set_truncated(reward, next));
  }
  // What an environment's reset gives.
  static Outcome start(Observation first) { return running(0, first); }

  Outcome with_legal(LegalMask legal) && { return std::move(set_legal(legal)); }
  // Then the next observation and its mask are as the opponent sees them.
  Outcome with_opponent_next() && { return std::move(set_opponent_next(true)); }

  // Each of the first three starts afresh.
  Outcome& set_running(double reward, Observation next) {
    return checked(twite_outcome_set_running(handle(), reward, next.data(), next.size()));
  }
  Outcome& set_terminated(double reward) {
    return checked(twite_outcome_set_terminated(handle(), reward));
  }
  Outcome& set_truncated(double reward, Observation next) {
    return checked(twite_outcome_set_truncated(handle(), reward, next.data(), next.size()));
  }
  Outcome& set_legal(LegalMask legal) {
    return checked(twite_outcome_set_legal(handle(), legal.data(), legal.size()));
  }
  Outcome& set_opponent_next(bool opponent) {
    return checked(twite_outcome_set_opponent_next(handle(), opponent ? 1 : 0));
  }

  twite_outcome* handle() const { return handle_.get(); }

 private:
  Outcome& checked(twite_status status) {
    detail::check(status);
    return *this;
  }

  detail::Owned<twite_outcome> handle_ =
      detail::create(twite_outcome_create, twite_outcome_destroy);
};

// What either call throws ends the learning, and comes out of it unchanged.
class Environment {
 public:
  virtual ~Environment() = default;

  // Begins an episode. Take all chance from `seed`, and learning is repeatable.
  virtual Outcome reset(uint32_t seed) = 0;
  virtual Outcome step(int action) = 0;
};

// ---- Options -----------------------------------------------------------------------------------

// Each field is that of a twite_agent_options function, which gives its default.
struct AgentOptions {
  uint64_t seed = 0;
  std::optional<double> discount;
  std::optional<double> learning_rate;
  std::optional<int64_t> decay_updates;
  std::optional<double> exploration_start;
  std::optional<double> exploration_end;
  std::optional<int64_t> exploration_steps;

  // For a DQN alone.
  std::optional<std::vector<int64_t>> hidden;
  std::optional<bool> layer_norm;
  std::optional<bool> dueling;
  std::optional<bool> double_q;
  std::optional<int64_t> n_steps;
  std::optional<int64_t> replay_capacity;
  std::optional<int64_t> batch_size;
  std::optional<bool> prioritized;
  std::optional<double> priority_exponent;
  std::optional<double> importance_exponent;
  std::optional<int64_t> warmup_steps;
  std::optional<int64_t> update_every;
  std::optional<int64_t> update_count;
  std::optional<double> target_rate;
  std::optional<int64_t> target_every;
  std::optional<int64_t> averaged_updates;
  std::optional<double> huber_delta;
  std::optional<double> clip_norm;
  std::optional<int64_t> threads;
};

// As twite_learn_progress.
struct LearnProgress {
  int64_t steps = 0;
  int64_t episodes = 0;
  int64_t episode_steps = 0;
  double episode_return = 0;
  bool ends_episode = false;
  double exploration = 0;
  double loss = 0;
};

struct LearnOptions {
  // Called after each episode, after each 1,000 steps of one, and after the last step. What it
  // throws ends the learning, and comes out of it unchanged.
  std::function<Next(const LearnProgress&)> callback;
  const CancelToken* cancel_token = nullptr;
};

namespace detail {

inline Owned<twite_agent_options> make_options(const AgentOptions& options) {
  auto owned = create(twite_agent_options_create, twite_agent_options_destroy);
  const auto set_if_given = [&](auto set, const auto& value) {
    if (value) check(set(owned.get(), *value));
  };
  check(twite_agent_options_set_seed(owned.get(), options.seed));
  if (const auto& sizes = options.hidden) {
    check(twite_agent_options_set_hidden(owned.get(), sizes->data(), sizes->size()));
  }
  set_if_given(twite_agent_options_set_discount, options.discount);
  set_if_given(twite_agent_options_set_learning_rate, options.learning_rate);
  set_if_given(twite_agent_options_set_decay_updates, options.decay_updates);
  set_if_given(twite_agent_options_set_exploration_start, options.exploration_start);
  set_if_given(twite_agent_options_set_exploration_end, options.exploration_end);
  set_if_given(twite_agent_options_set_exploration_steps, options.exploration_steps);
  set_if_given(twite_agent_options_set_layer_norm, options.layer_norm);
  set_if_given(twite_agent_options_set_dueling, options.dueling);
  set_if_given(twite_agent_options_set_double_q, options.double_q);
  set_if_given(twite_agent_options_set_n_steps, options.n_steps);
  set_if_given(twite_agent_options_set_replay_capacity, options.replay_capacity);
  set_if_given(twite_agent_options_set_batch_size, options.batch_size);
  set_if_given(twite_agent_options_set_prioritized, options.prioritized);
  set_if_given(twite_agent_options_set_priority_exponent, options.priority_exponent);
  set_if_given(twite_agent_options_set_importance_exponent, options.importance_exponent);
  set_if_given(twite_agent_options_set_warmup_steps, options.warmup_steps);
  set_if_given(twite_agent_options_set_update_every, options.update_every);
  set_if_given(twite_agent_options_set_update_count, options.update_count);
  set_if_given(twite_agent_options_set_target_rate, options.target_rate);
  set_if_given(twite_agent_options_set_target_every, options.target_every);
  set_if_given(twite_agent_options_set_averaged_updates, options.averaged_updates);
  set_if_given(twite_agent_options_set_huber_delta, options.huber_delta);
  set_if_given(twite_agent_options_set_clip_norm, options.clip_norm);
  set_if_given(twite_agent_options_set_threads, options.threads);
  return owned;
}

// Carries an environment and a callback through the C interface, and their exceptions around it.
struct LearnRelay {
  Environment* environment;
  const LearnOptions* options;
  std::vector<double> returns;
  std::exception_ptr failure;

  template <typename Work>
  static int32_t run(void* data, const Work& work) noexcept {
    auto& relay = *static_cast<LearnRelay*>(data);
    try {
      return work(relay) == Next::kStop ? 1 : 0;
    } catch (...) {
      relay.failure = std::current_exception();
      return 1;
    }
  }

  static Next hand_over(const Outcome& given, twite_outcome* outcome) {
    check(twite_outcome_set_copy(outcome, given.handle()));
    return Next::kContinue;
  }

  static int32_t reset(uint32_t seed, twite_outcome* outcome, void* data) noexcept {
    return run(data, [&](LearnRelay& relay) {
      return hand_over(relay.environment->reset(seed), outcome);
    });
  }

  static int32_t step(int32_t action, twite_outcome* outcome, void* data) noexcept {
    return run(data, [&](LearnRelay& relay) {
      return hand_over(relay.environment->step(action), outcome);
    });
  }

  static int32_t report(const twite_learn_progress* now, void* data) noexcept {
    return run(data, [&](LearnRelay& relay) {
      if (now->ends_episode != 0) relay.returns.push_back(now->episode_return);
      if (!relay.options->callback) return Next::kContinue;
      return relay.options->callback({now->steps, now->episodes, now->episode_steps,
                                      now->episode_return, now->ends_episode != 0, now->exploration,
                                      now->loss});
    });
  }
};

}  // namespace detail

// ---- Agents ------------------------------------------------------------------------------------

enum class AgentKind : twite_agent_kind {
  kDqn = TWITE_AGENT_KIND_DQN,
  kTabular = TWITE_AGENT_KIND_TABULAR,
};

// Calls from several threads take turns.
class Agent {
 public:
  // A row of values for each different observation.
  static Agent tabular(int64_t observation_size, int64_t actions,
                       const AgentOptions& options = {}) {
    return make(twite_agent_create_tabular, observation_size, actions,
                detail::make_options(options).get());
  }
  static Agent dqn(int64_t observation_size, int64_t actions, const AgentOptions& options = {}) {
    return make(twite_agent_create_dqn, observation_size, actions,
                detail::make_options(options).get());
  }
  // Trains a copy of a model from [batch, ...] to [batch, actions].
  static Agent dqn(const Model& model, const AgentOptions& options = {}) {
    return make(twite_agent_create_dqn_from_model, model.handle(),
                detail::make_options(options).get());
  }
  static Agent load(const std::string& path) {
    return make(twite_agent_load, detail::c_string(path));
  }

  AgentKind kind() const { return static_cast<AgentKind>(info().kind); }
  int64_t actions() const { return info().actions; }
  int64_t observation_size() const { return info().observation_size; }
  std::vector<int64_t> observation_shape() const {
    return {info().observation_shape, info().observation_shape + info().observation_rank};
  }

  int64_t steps() const { return get(twite_agent_get_steps); }
  int64_t episodes() const { return get(twite_agent_get_episodes); }
  int64_t updates() const { return get(twite_agent_get_updates); }
  double exploration() const { return get(twite_agent_get_exploration); }

  // An action to learn from, which is sometimes random.
  int explore(Observation observation) {
    return choose(twite_agent_explore, observation, nullptr, 0);
  }
  int explore(Observation observation, LegalMask legal) {
    return choose(twite_agent_explore, observation, legal.data(), legal.size());
  }

  // The best action.
  int act(Observation observation) const {
    return choose(twite_agent_act, observation, nullptr, 0);
  }
  int act(Observation observation, LegalMask legal) const {
    return choose(twite_agent_act, observation, legal.data(), legal.size());
  }

  // The return that it expects from each action, for whoever is to move.
  std::vector<float> q_values(Observation observation) const {
    std::vector<float> values(static_cast<size_t>(actions()));
    detail::check(twite_agent_get_q_values(handle(), observation.data(), observation.size(),
                                           values.data(), values.size()));
    return values;
  }

  // Takes in one step, and learns.
  void observe(Observation observation, int action, const Outcome& outcome,
               const CancelToken* token = nullptr) {
    detail::check(twite_agent_observe(handle(), observation.data(), observation.size(), action,
                                      outcome.handle(),
                                      token != nullptr ? token->handle() : nullptr));
  }

  // Explores and observes for this many steps. Gives the return of each episode that ended.
  std::vector<double> learn(Environment& environment, int64_t step_count,
                            const LearnOptions& options = {}) {
    using Relay = detail::LearnRelay;
    Relay relay{&environment, &options, {}, nullptr};
    const auto made = detail::create(twite_learn_options_create, twite_learn_options_destroy);
    detail::check(twite_learn_options_set_callback(made.get(), Relay::report, &relay));
    if (const CancelToken* token = options.cancel_token) {
      detail::check(twite_learn_options_set_cancel_token(made.get(), token->handle()));
    }
    const twite_status status =
        twite_agent_learn(handle(), Relay::reset, Relay::step, &relay, step_count, made.get());
    if (relay.failure) std::rethrow_exception(relay.failure);
    detail::check(status);
    return std::move(relay.returns);
  }

  // A new model from a batch of observations to their Q-values as they are now.
  Model snapshot() const { return Model::adopt(get(twite_agent_snapshot)); }

  // Writes a snapshot as ONNX.
  void export_to(const std::string& path) const {
    detail::check(twite_agent_export(handle(), detail::c_string(path)));
  }

  // With its replay, the loaded agent goes on as this one would, bit for bit.
  void save(const std::string& path, bool with_replay = false) const {
    detail::check(twite_agent_save(handle(), detail::c_string(path), with_replay ? 1 : 0));
  }

  twite_agent* handle() const { return handle_.get(); }

 private:
  explicit Agent(twite_agent* agent) : handle_(agent, twite_agent_destroy) {}

  template <typename Create, typename... Arguments>
  static Agent make(Create create, Arguments... arguments) {
    twite_agent* agent = nullptr;
    detail::check(create(arguments..., &agent));
    return Agent(agent);
  }

  template <typename T>
  T get(twite_status (*getter)(const twite_agent*, T*)) const {
    T value{};
    detail::check(getter(handle(), &value));
    return value;
  }

  const twite_agent_info& info() const { return *get(twite_agent_get_info); }

  template <typename Choose>
  int choose(Choose call, Observation observation, const uint8_t* legal, size_t count) const {
    int32_t action = 0;
    detail::check(call(handle(), observation.data(), observation.size(), legal, count, &action));
    return action;
  }

  detail::Owned<twite_agent> handle_;
};

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_AGENT_HPP
