#include "rl/steps.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace twite::rl {

Spaces::Spaces(const Dims& shape, int64_t action_count)
    : observation_shape(shape), observation_size(0), actions(action_count) {
  constexpr int64_t kMostElements = int64_t{1} << 24;
  const auto fits = [](int64_t size) { return size >= 1 && size <= kMostElements; };
  if (!std::all_of(shape.begin(), shape.end(), fits) || !fits(element_count(shape))) {
    fail(Code::kInvalidArgument, "an observation must have from 1 to ", kMostElements,
         " numbers, but its shape is ", shape);
  }
  if (!fits(actions)) {
    fail(Code::kInvalidArgument, "an agent must have from 1 to ", kMostElements,
         " actions, but got ", actions);
  }
  observation_size = element_count(shape);
}

bool all_finite(std::span<const float> values) {
  return std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); });
}

void check_observation(const Spaces& spaces, Observation observation, const char* what) {
  if (std::ssize(observation) != spaces.observation_size) {
    fail(Code::kInvalidInput, what, " has ", observation.size(), " numbers, but the agent takes ",
         spaces.observation_size);
  }
  for (size_t i = 0; i < observation.size(); ++i) {
    if (std::isfinite(observation[i])) continue;
    fail(Code::kNotFinite, what, " is not finite: its element ", i, " is ",
         static_cast<double>(observation[i]));
  }
}

void check_legal(const Spaces& spaces, const Legal& legal) {
  if (!legal) return;
  constexpr const char* kMaskIs = "it holds 1 for each legal action, and 0 for each other";
  if (!legal->empty() && std::ssize(*legal) != spaces.actions) {
    fail(Code::kInvalidInput, "the legal mask has ", legal->size(), " entries, but the agent has ",
         spaces.actions, " actions; ", kMaskIs);
  }
  const int most = legal->empty() ? 0 : *std::max_element(legal->begin(), legal->end());
  if (most > 1) fail(Code::kInvalidInput, "the legal mask has an entry of ", most, "; ", kMaskIs);
  if (most == 0) {
    fail(Code::kInvalidInput, "no action is legal: the legal set is empty; where there is no ",
         "move, end the episode as terminated, or add an action that passes");
  }
}

void check_outcome(const Spaces& spaces, const Outcome& outcome) {
  if (std::isnan(outcome.reward) || std::abs(outcome.reward) > std::numeric_limits<float>::max()) {
    fail(Code::kNotFinite, "the reward is not finite in float32: it is ", outcome.reward);
  }
  if (outcome.ending == Ending::kTerminated) return;
  check_observation(spaces, outcome.next, "the next observation");
  in_context([] { return "after the action"; }, [&] { check_legal(spaces, outcome.legal()); });
}

int64_t best_action(std::span<const float> values, const Legal& legal) {
  size_t best = 0;
  while (legal && (*legal)[best] == 0) ++best;
  for (size_t action = best + 1; action < values.size(); ++action) {
    if (values[action] > values[best] && (!legal || (*legal)[action] != 0)) best = action;
  }
  return static_cast<int64_t>(best);
}

}  // namespace twite::rl
