// The numbers of op::Random, which are the same on every backend.
#pragma once

#include <cstdint>

namespace twite {

// Each half of the key enters in a round of its own, so that no stream is a shift of another.
// The complement keeps the two rounds from cancelling at position 0 where `second` is 0.
class RandomStream {
 public:
  RandomStream(int64_t first, int64_t second)
      : first_(mix(static_cast<uint64_t>(first) + kGoldenRatio)),
        second_(mix(static_cast<uint64_t>(second) + ~first_)) {}

  float at(int64_t position) const {
    const uint64_t bits =
        mix(mix(first_ + static_cast<uint64_t>(position) * kGoldenRatio) ^ second_);
    return static_cast<float>(static_cast<int32_t>(bits >> 40)) * 0x1p-24F;  // 24 bits are exact.
  }

 private:
  static constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

  // SplitMix64's output function: each bit of the argument affects every bit of the result.
  static uint64_t mix(uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  uint64_t first_;
  uint64_t second_;
};

}  // namespace twite
