// The handles of c/agent.h.
#pragma once

#include "capi/guard.h"
#include "capi/handles.h"
#include "rl/agent.h"

struct twite_agent_options {
  twite::rl::Choices choices;
};

struct twite_outcome {
  // Fails with kInvalidArgument if it has not been set.
  const twite::rl::Outcome& get() const;

  twite::rl::Outcome outcome;
  bool is_set = false;
};

struct twite_agent {
  explicit twite_agent(std::unique_ptr<twite::rl::Agent> made);
  twite_agent(const twite_agent&) = delete;
  twite_agent& operator=(const twite_agent&) = delete;
  ~twite_agent() { delete agent; }

  // No unique_ptr, which may be null while the destructor waits for calls that still read it.
  twite::rl::Agent* const agent;
  const twite_agent_info info;
};

namespace twite::capi {

// An empty array need not have an address.
template <class T>
std::span<T> need_array(T* items, size_t count, const char* name) {
  return count == 0 ? std::span<T>() : std::span<T>(&need(items, name), count);
}

}  // namespace twite::capi
