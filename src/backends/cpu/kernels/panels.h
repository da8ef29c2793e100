// Making one panel of weights, just before the product that uses it.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace twite::cpu::TWITE_TIER {

inline void panel_of_rows(const float* from, size_t stride, size_t depth, size_t columns,
                          size_t width, float* to) {
  const auto copy = [&](auto vectors) TWITE_INLINE_LAMBDA {
    constexpr int kVectors = decltype(vectors)::kValue;
    for (size_t k = 0; k != depth; ++k) {
      TWITE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        store(to + k * width + v * kLanes, load(from + k * stride + v * kLanes));
      }
    }
    from += kVectors * kLanes;
    to += kVectors * kLanes;
    columns -= size_t{kVectors} * kLanes;
  };
  while (columns >= size_t{4} * kLanes) copy(Count<4>{});
  if (columns >= size_t{2} * kLanes) copy(Count<2>{});
  if (columns >= kLanes) copy(Count<1>{});
  for (size_t k = 0; k != depth && columns != 0; ++k) {
    store(to + k * width, load_part(from + k * stride, static_cast<int>(columns)));
  }
}

// Turns four steps of kLanes columns. The loads do the part of it that would cross the quads.
TWITE_INLINE void turn_quads(const float* from, size_t stride, size_t width, float* to) {
  Vec x[4];
  TWITE_UNROLL
  for (int i = 0; i < 4; ++i) x[i] = load_quads(from + i * stride, 4 * stride);
  const Vec even_low = zip_low(x[0], x[2]);
  const Vec even_high = zip_high(x[0], x[2]);
  const Vec odd_low = zip_low(x[1], x[3]);
  const Vec odd_high = zip_high(x[1], x[3]);
  store(to, zip_low(even_low, odd_low));
  store(to + width, zip_high(even_low, odd_low));
  store(to + 2 * width, zip_low(even_high, odd_high));
  store(to + 3 * width, zip_high(even_high, odd_high));
}

inline void panel_of_columns(const float* from, size_t stride, size_t depth, size_t columns,
                             size_t width, float* to) {
  for (size_t column = 0; column < columns; column += kLanes) {
    const float* first = from + column * stride;
    const size_t count = lesser(kLanes, columns - column);
    size_t done = 0;
    if (kLanes >= 4 && count == kLanes) {
      for (; done + 4 <= depth; done += 4) {
        turn_quads(first + done, stride, width, to + done * width + column);
      }
    }
    for (size_t k = done; k != depth; ++k) store(to + k * width + column, zero());
    for (size_t c = 0; c != count && done != depth; ++c) {
      for (size_t k = done; k != depth; ++k) to[k * width + column + c] = first[c * stride + k];
    }
  }
}

}  // namespace twite::cpu::TWITE_TIER
