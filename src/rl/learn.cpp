// The loop that an agent drives by itself.
#include "base/error.h"
#include "rl/agent.h"

namespace twite::rl {
namespace {

// A task without an end reports, too.
constexpr int64_t kStepsBetweenReports = 1000;

// It depends only on what is saved, so a resumed agent meets the same episodes. It has 31 bits, so
// that any language takes it.
uint32_t episode_seed(uint64_t seed, int64_t steps) {
  return static_cast<uint32_t>(
      Draws(seed, kFirstEpisodeStream + static_cast<uint64_t>(steps)).bits() >> 33);
}

}  // namespace

void Agent::learn(Environment& environment, int64_t steps, OnProgress on_progress,
                  const CancelToken* token) {
  const train::Turns::Visit visit(turns_);
  if (steps < 0) fail(Code::kInvalidArgument, "steps must be 0 or more, but got ", steps);
  const Cancellation cancellation = turns_.cancellation(token);
  Progress progress;
  Outcome now;
  double side = 1;  // -1 while it is the opponent's move.
  for (bool begins = true; progress.steps < steps; begins = progress.ends_episode) {
    cancellation.poll();
    if (begins) {
      now = environment.reset(episode_seed(estimator_->options().seed, status().steps));
      if (now.ending != Ending::kRunning) {
        fail(Code::kInvalidInput, "the environment's reset must give an outcome that is running");
      }
      progress = {.steps = progress.steps};
      side = 1;
    }
    const auto where = [&] { return str("step ", progress.steps + 1, " of the environment"); };
    const int64_t action = in_context(where, [&] { return explore(now.next, now.legal()); });
    const Outcome& outcome = environment.step(action);
    in_context(where, [&] { observe(now.next, action, outcome, token); });
    now = outcome;

    ++progress.steps;
    ++progress.episode_steps;
    progress.episode_return += side * now.reward;
    progress.ends_episode = now.ending != Ending::kRunning;
    if (now.opponent_next) side = -side;
    if (progress.ends_episode || progress.episode_steps % kStepsBetweenReports == 0 ||
        progress.steps == steps) {
      progress.agent = status();
      if (!on_progress(progress)) return;
    }
  }
}

}  // namespace twite::rl
