// Outcomes. Their numbers are checked by the agent that observes them.

#include "capi/agent_handles.h"

using namespace twite;
using namespace twite::capi;

namespace {

twite_status start_outcome(twite_outcome* handle, rl::Ending ending, double reward,
                           const float* next, size_t size) {
  return guard([&] {
    rl::Outcome& outcome = need(handle, "outcome").outcome;
    handle->is_set = false;
    const rl::Observation given = need_array(next, size, "next");
    outcome.next.assign(given.begin(), given.end());
    outcome.ending = ending;
    outcome.reward = reward;
    outcome.has_mask = false;
    outcome.opponent_next = false;
    handle->is_set = true;
  });
}

rl::Outcome& started(twite_outcome* handle) {
  need(handle, "outcome").get();
  return handle->outcome;
}

}  // namespace

const rl::Outcome& twite_outcome::get() const {
  if (is_set) return outcome;
  fail(Code::kInvalidArgument, "the outcome has not been set to running, terminated or truncated");
}

twite_status twite_outcome_create(twite_outcome** outcome) { return create(outcome, "outcome"); }

void twite_outcome_destroy(twite_outcome* outcome) { delete outcome; }

twite_status twite_outcome_set_running(twite_outcome* outcome, double reward, const float* next,
                                       size_t size) {
  return start_outcome(outcome, rl::Ending::kRunning, reward, next, size);
}

twite_status twite_outcome_set_truncated(twite_outcome* outcome, double reward, const float* next,
                                         size_t size) {
  return start_outcome(outcome, rl::Ending::kTruncated, reward, next, size);
}

twite_status twite_outcome_set_terminated(twite_outcome* outcome, double reward) {
  return start_outcome(outcome, rl::Ending::kTerminated, reward, nullptr, 0);
}

twite_status twite_outcome_set_copy(twite_outcome* outcome, const twite_outcome* other) {
  return guard([&] {
    const rl::Outcome& given = need(other, "other").get();
    need(outcome, "outcome").is_set = false;
    outcome->outcome = given;
    outcome->is_set = true;
  });
}

twite_status twite_outcome_set_legal(twite_outcome* outcome, const uint8_t* legal, size_t actions) {
  return guard([&] {
    rl::Outcome& changed = started(outcome);
    if (legal != nullptr) changed.mask.assign(legal, legal + actions);
    changed.has_mask = legal != nullptr;
  });
}

twite_status twite_outcome_set_opponent_next(twite_outcome* outcome, int32_t opponent) {
  return guard([&] { started(outcome).opponent_next = opponent != 0; });
}
