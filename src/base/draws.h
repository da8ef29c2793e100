// Random numbers that are the same on every platform, and whose whole state is one integer.
#pragma once

#include <cstdint>

namespace twite {

// SplitMix64.
class Draws {
 public:
  explicit Draws(uint64_t state = 0) : state_(state) {}
  // One of a seed's many streams, which are unrelated to each other.
  Draws(uint64_t seed, uint64_t stream) : state_(Draws(Draws(seed).bits() ^ stream).bits()) {}

  uint64_t state() const { return state_; }

  uint64_t bits() {
    uint64_t x = state_ += 0x9E3779B97F4A7C15;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

  double unit() { return static_cast<double>(bits() >> 11) * 0x1p-53; }  // In [0, 1).

  // In [0, count). No count that fits in memory is large enough to show the remainder's bias.
  int64_t below(int64_t count) {
    return static_cast<int64_t>(bits() % static_cast<uint64_t>(count));
  }

 private:
  uint64_t state_;
};

}  // namespace twite
