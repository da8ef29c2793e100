// Folds of one line of bytes. Lines are mostly short, so 16-byte vectors serve every tier.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

namespace twite::cpu {

// Of `count` bytes that lie `step` apart, each with the bits of `flip` flipped.
[[gnu::always_inline]] inline uint8_t largest_in_line(const uint8_t* x, int64_t count, int64_t step,
                                                      uint8_t flip) {
  using Line = uint8_t __attribute__((vector_size(16)));
  using Halves = uint64_t __attribute__((vector_size(16)));
  uint8_t most = 0;
  if (step != 1 || count < 16) {
    for (int64_t i = 0; i < count; ++i) most = std::max<uint8_t>(most, x[i * step] ^ flip);
    return most;
  }
  Line lanes{};
  const auto take = [&](Line next) { lanes = next > lanes ? next : lanes; };
  const auto take_at = [&](int64_t i) {
    Line next;
    std::memcpy(&next, x + i, sizeof next);
    take(next ^ flip);
  };
  for (int64_t i = 0; i < count - 16; i += 16) take_at(i);
  take_at(count - 16);
  const auto halves = [&] { return std::bit_cast<Halves>(lanes); };
  take(std::bit_cast<Line>(Halves{halves()[1], halves()[0]}));
  take(std::bit_cast<Line>(halves() >> 32));
  take(std::bit_cast<Line>(halves() >> 16));
  take(std::bit_cast<Line>(halves() >> 8));
  return lanes[0];
}

inline int64_t sum_of_line(const uint8_t* x, int64_t count, int64_t step, uint8_t flip) {
  constexpr int64_t kRun = 32;  // Of a fixed length, which compilers vectorize even at -O2.
  int64_t sum = 0;
  int64_t i = 0;
  for (; step == 1 && i + kRun <= count; i += kRun) {
    uint16_t part = 0;
    for (int64_t j = 0; j < kRun; ++j) part += static_cast<uint8_t>(x[i + j] ^ flip);
    sum += part;
  }
  for (; i < count; ++i) sum += x[i * step] ^ flip;
  return sum;
}

}  // namespace twite::cpu
