// Choosing actions, and taking steps in.
#include "rl/agent.h"

#include <algorithm>

#include "base/error.h"

namespace twite::rl {
namespace {

using Turn = train::Turns::Turn;

// One of the actions that are `wanted`, each as likely as another. There is at least one.
int64_t draw_action(Draws& draws, int64_t actions, FunctionRef<bool(int64_t)> wanted) {
  int64_t count = 0;
  for (int64_t action = 0; action < actions; ++action) count += wanted(action) ? 1 : 0;
  int64_t skipped = draws.below(count);
  for (int64_t action = 0;; ++action) {
    if (wanted(action) && skipped-- == 0) return action;
  }
}

}  // namespace

Agent::Agent(std::unique_ptr<Estimator> estimator)
    : estimator_(std::move(estimator)),
      draws_(estimator_->options().seed, kExplorationStream),
      faced_(spaces().observation_size),
      faced_legal_(spaces().actions, 1) {}

Agent::~Agent() { turns_.close(); }

Status Agent::status() const {
  const Turn turn(turns_);
  return {steps_, episodes_, estimator_->updates(), estimator_->options().exploration_after(steps_),
          estimator_->loss()};
}

int64_t Agent::explore(Observation observation, const Legal& legal) {
  const Turn turn(turns_);
  check_observation(spaces(), observation, "the observation");
  check_legal(spaces(), legal);
  const auto is_legal = [&](int64_t action) { return !legal || (*legal)[action] != 0; };
  Draws draws = draws_;
  const bool random = draws.unit() < estimator_->options().exploration_after(steps_);
  int64_t chosen = 0;
  if (random) {
    chosen = draw_action(draws, spaces().actions, is_legal);
  } else {
    const std::span<const float> appeal = estimator_->appeal(observation);
    const float most = appeal[best_action(appeal, legal)];
    chosen = draw_action(draws, spaces().actions, [&](int64_t action) {
      return appeal[action] == most && is_legal(action);
    });
  }
  draws_ = draws;
  face(observation, legal, random ? chosen : kNoAction);
  return chosen;
}

int64_t Agent::act(Observation observation, const Legal& legal) const {
  const Turn turn(turns_);
  check_observation(spaces(), observation, "the observation");
  check_legal(spaces(), legal);
  return best_action(estimator_->values(observation), legal);
}

void Agent::q_values(Observation observation, std::span<float> values) const {
  const Turn turn(turns_);
  check_observation(spaces(), observation, "the observation");
  if (std::ssize(values) != spaces().actions) {
    fail(Code::kInvalidArgument, "there is room for ", values.size(), " values, but the agent has ",
         spaces().actions, " actions");
  }
  const std::span<const float> estimates = estimator_->values(observation);
  std::copy(estimates.begin(), estimates.end(), values.begin());
}

void Agent::observe(Observation observation, int64_t action, const Outcome& outcome,
                    const CancelToken* token) {
  const Turn turn(turns_);
  check_observation(spaces(), observation, "the observation");
  if (action < 0 || action >= spaces().actions) {
    fail(Code::kInvalidInput, "the action ", action, " is out of range: the agent's are 0 to ",
         spaces().actions - 1);
  }
  const bool faced = std::equal(observation.begin(), observation.end(), faced_.begin());
  if (faced && faced_legal_[action] == 0) {
    fail(Code::kInvalidInput, "the action ", action,
         " is illegal by the mask that came with this observation");
  }
  check_outcome(spaces(), outcome);

  estimator_->remember({observation, action, faced && action == drawn_, outcome});
  ++steps_;
  if (outcome.ending == Ending::kRunning) {
    face(outcome.next, outcome.legal(), kNoAction);
  } else {
    face(observation, std::nullopt, kNoAction);
    ++episodes_;
  }
  estimator_->improve(steps_, turns_.cancellation(token));
}

ModelSource Agent::snapshot() const {
  const Turn turn(turns_);
  return estimator_->snapshot();
}

void Agent::face(Observation observation, const Legal& legal, int64_t drawn) {
  std::copy(observation.begin(), observation.end(), faced_.begin());
  if (legal) {
    std::copy(legal->begin(), legal->end(), faced_legal_.begin());
  } else {
    std::fill(faced_legal_.begin(), faced_legal_.end(), uint8_t{1});
  }
  drawn_ = drawn;
}

}  // namespace twite::rl
