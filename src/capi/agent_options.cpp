// The options of an agent.

#include "capi/agent_handles.h"

using namespace twite;
using namespace twite::capi;

namespace {

template <class Number>
twite_status choose(twite_agent_options* options, const char* name, Number value) {
  return guard([&] { need(options, "options").choices.set(name, static_cast<double>(value)); });
}

}  // namespace

twite_status twite_agent_options_create(twite_agent_options** options) {
  return create(options, "options");
}

void twite_agent_options_destroy(twite_agent_options* options) { delete options; }

twite_status twite_agent_options_set_seed(twite_agent_options* options, uint64_t seed) {
  return guard([&] { need(options, "options").choices.set_seed(seed); });
}

twite_status twite_agent_options_set_hidden(twite_agent_options* options, const int64_t* sizes,
                                            size_t count) {
  return guard([&] {
    const std::span<const int64_t> given = need_array(sizes, count, "sizes");
    need(options, "options").choices.set_hidden({given.begin(), given.end()});
  });
}

twite_status twite_agent_options_set_discount(twite_agent_options* options, double discount) {
  return choose(options, "discount", discount);
}

twite_status twite_agent_options_set_learning_rate(twite_agent_options* options, double rate) {
  return choose(options, "learning_rate", rate);
}

twite_status twite_agent_options_set_decay_updates(twite_agent_options* options, int64_t updates) {
  return choose(options, "decay_updates", updates);
}

twite_status twite_agent_options_set_exploration_start(twite_agent_options* options,
                                                       double chance) {
  return choose(options, "exploration_start", chance);
}

twite_status twite_agent_options_set_exploration_end(twite_agent_options* options, double chance) {
  return choose(options, "exploration_end", chance);
}

twite_status twite_agent_options_set_exploration_steps(twite_agent_options* options,
                                                       int64_t steps) {
  return choose(options, "exploration_steps", steps);
}

twite_status twite_agent_options_set_layer_norm(twite_agent_options* options, int32_t on) {
  return choose(options, "layer_norm", on != 0);
}

twite_status twite_agent_options_set_dueling(twite_agent_options* options, int32_t on) {
  return choose(options, "dueling", on != 0);
}

twite_status twite_agent_options_set_double_q(twite_agent_options* options, int32_t on) {
  return choose(options, "double_q", on != 0);
}

twite_status twite_agent_options_set_n_steps(twite_agent_options* options, int64_t steps) {
  return choose(options, "n_steps", steps);
}

twite_status twite_agent_options_set_replay_capacity(twite_agent_options* options,
                                                     int64_t observations) {
  return choose(options, "replay_capacity", observations);
}

twite_status twite_agent_options_set_batch_size(twite_agent_options* options, int64_t size) {
  return choose(options, "batch_size", size);
}

twite_status twite_agent_options_set_prioritized(twite_agent_options* options, int32_t on) {
  return choose(options, "prioritized", on != 0);
}

twite_status twite_agent_options_set_priority_exponent(twite_agent_options* options,
                                                       double exponent) {
  return choose(options, "priority_exponent", exponent);
}

twite_status twite_agent_options_set_importance_exponent(twite_agent_options* options,
                                                         double exponent) {
  return choose(options, "importance_exponent", exponent);
}

twite_status twite_agent_options_set_warmup_steps(twite_agent_options* options, int64_t steps) {
  return choose(options, "warmup_steps", steps);
}

twite_status twite_agent_options_set_update_every(twite_agent_options* options, int64_t steps) {
  return choose(options, "update_every", steps);
}

twite_status twite_agent_options_set_update_count(twite_agent_options* options, int64_t updates) {
  return choose(options, "update_count", updates);
}

twite_status twite_agent_options_set_target_rate(twite_agent_options* options, double share) {
  return choose(options, "target_rate", share);
}

twite_status twite_agent_options_set_target_every(twite_agent_options* options, int64_t steps) {
  return choose(options, "target_every", steps);
}

twite_status twite_agent_options_set_averaged_updates(twite_agent_options* options,
                                                      int64_t updates) {
  return choose(options, "averaged_updates", updates);
}

twite_status twite_agent_options_set_huber_delta(twite_agent_options* options, double delta) {
  return choose(options, "huber_delta", delta);
}

twite_status twite_agent_options_set_clip_norm(twite_agent_options* options, double norm) {
  return choose(options, "clip_norm", norm);
}

twite_status twite_agent_options_set_threads(twite_agent_options* options, int64_t threads) {
  return choose(options, "threads", threads);
}
