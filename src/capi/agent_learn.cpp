// Learning in an environment that is made of callbacks.

#include "capi/agent_handles.h"

using namespace twite;
using namespace twite::capi;

struct twite_learn_options {
  twite_learn_callback callback = nullptr;
  void* user_data = nullptr;
  std::shared_ptr<const CancelToken> token;
};

namespace {

class CallbackEnvironment final : public rl::Environment {
 public:
  CallbackEnvironment(twite_environment_reset on_reset, twite_environment_step on_step, void* data)
      : reset_(on_reset), step_(on_step), data_(data) {}

  const rl::Outcome& reset(uint32_t seed) override { return call("reset", reset_, seed); }
  const rl::Outcome& step(int64_t action) override {
    return call("step", step_, static_cast<int32_t>(action));
  }

 private:
  template <class Callback, class Argument>
  const rl::Outcome& call(const char* name, Callback callback, Argument argument) {
    outcome_.is_set = false;
    if (const int32_t answer = callback(argument, &outcome_, data_); answer != 0) {
      fail(Code::kCancelled, "the environment's ", name, " ended the learning, with ", answer);
    }
    return in_context([&] { return str("the environment's ", name); },
                      [&]() -> const rl::Outcome& { return outcome_.get(); });
  }

  twite_environment_reset reset_;
  twite_environment_step step_;
  void* data_;
  twite_outcome outcome_;
};

}  // namespace

twite_status twite_learn_options_create(twite_learn_options** options) {
  return create(options, "options");
}

void twite_learn_options_destroy(twite_learn_options* options) { delete options; }

twite_status twite_learn_options_set_callback(twite_learn_options* options,
                                              twite_learn_callback callback, void* user_data) {
  return guard([&] {
    need(options, "options").callback = callback;
    options->user_data = user_data;
  });
}

twite_status twite_learn_options_set_cancel_token(twite_learn_options* options,
                                                  const twite_cancel_token* token) {
  return guard([&] { need(options, "options").token = token == nullptr ? nullptr : token->token; });
}

twite_status twite_agent_learn(twite_agent* agent, twite_environment_reset reset,
                               twite_environment_step step, void* environment, int64_t steps,
                               const twite_learn_options* options) {
  return guard([&] {
    rl::Agent& learner = *need(agent, "agent").agent;
    CallbackEnvironment world(need(reset, "reset"), need(step, "step"), environment);
    // A copy, since a callback may change the options or destroy them.
    const twite_learn_options chosen = options ? *options : twite_learn_options();
    const auto report = [&](const rl::Progress& now) {
      if (chosen.callback == nullptr) return true;
      const twite_learn_progress progress = {
          now.steps,          now.agent.episodes,       now.episode_steps,
          now.episode_return, now.ends_episode ? 1 : 0, now.agent.exploration,
          now.agent.loss};
      return chosen.callback(&progress, chosen.user_data) == 0;
    };
    learner.learn(world, steps, report, chosen.token.get());
  });
}
