// What passes between an agent and its world, and the checks on it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/dims.h"

namespace twite::rl {

using Observation = std::span<const float>;

// 1 for each action that may be taken, and 0 for the others.
using Mask = std::span<const uint8_t>;
using Legal = std::optional<Mask>;  // Without a mask, every action may.

struct Spaces {
  // Fails with kInvalidArgument for sizes that no agent can have.
  Spaces(const Dims& shape, int64_t action_count);

  Dims observation_shape;
  int64_t observation_size;
  int64_t actions;
};

enum class Ending : uint8_t { kRunning, kTerminated, kTruncated };

// What came of an action. It keeps its memory from one use to the next.
struct Outcome {
  Ending ending = Ending::kRunning;
  double reward = 0;        // For whoever moved.
  std::vector<float> next;  // As whoever moves next sees it. Not read after kTerminated.
  bool has_mask = false;
  std::vector<uint8_t> mask;
  bool opponent_next = false;

  Legal legal() const { return has_mask ? Legal(mask) : std::nullopt; }
};

// These fail with kNotFinite for such a number, and otherwise with kInvalidInput.
void check_observation(const Spaces& spaces, Observation observation, const char* what);
void check_legal(const Spaces& spaces, const Legal& legal);
void check_outcome(const Spaces& spaces, const Outcome& outcome);

bool all_finite(std::span<const float> values);

// The first legal action of the largest value.
int64_t best_action(std::span<const float> values, const Legal& legal);

}  // namespace twite::rl
