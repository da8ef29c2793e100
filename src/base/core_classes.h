// Choosing the big cores, where the system puts each core into a class, as Windows does.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/os.h"

namespace twite::os {

// Processors come in groups of up to 64, and a thread runs in one group.
constexpr int kGroupSize = 64;

struct ClassedCore {
  uint64_t processors = 0;  // Its hardware threads, as bits of the group.
  int speed_class = 0;      // Higher is faster.
};

// Leaves out the cores that have no `allowed` processor, and then the slowest of several classes.
inline BigCores choose_big_cores(std::span<const ClassedCore> cores, int group, uint64_t allowed) {
  int slowest = INT32_MAX;
  int fastest = 0;
  for (const ClassedCore& core : cores) {
    if ((core.processors & allowed) == 0) continue;
    slowest = std::min(slowest, core.speed_class);
    fastest = std::max(fastest, core.speed_class);
  }
  const bool mixed = slowest < fastest;
  BigCores big{0, {}};
  for (const ClassedCore& core : cores) {
    const uint64_t usable = core.processors & allowed;
    if (usable == 0 || (mixed && core.speed_class == slowest)) continue;
    ++big.count;
    for (int bit = 0; mixed && bit < kGroupSize; ++bit) {
      if ((usable >> bit & 1) != 0) big.ids.push_back(group * kGroupSize + bit);
    }
  }
  big.count = std::max(big.count, 1);
  return big;
}

}  // namespace twite::os
