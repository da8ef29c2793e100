// A tile of sums that lives in registers, and its way in and out of them.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace twite::cpu::TWITE_TIER {

// Ways to reach vector v of a tile's row: when all are whole, and when the last is cut short.
struct AllColumns {
  TWITE_INLINE static Vec get(const float* row, int v) { return load(row + v * kLanes); }
  TWITE_INLINE static void put(float* row, int v, Vec x) { store(row + v * kLanes, x); }
};

template <int Vectors>
struct ShortLastVector {
  int count;
  TWITE_INLINE Vec get(const float* row, int v) const {
    return v + 1 < Vectors ? load(row + v * kLanes) : load_part(row + v * kLanes, count);
  }
  TWITE_INLINE void put(float* row, int v, Vec x) const {
    v + 1 < Vectors ? store(row + v * kLanes, x) : store_part(row + v * kLanes, x, count);
  }
};

// Steps a pointer, unseen by the optimizer. It would otherwise work out every row's address ahead
// of the tile's loop, and keep them all on the stack.
template <class Float>
TWITE_INLINE void step(Float*& row, size_t stride) {
  row += stride;
  __asm__ volatile("" : "+r"(row));
}

template <int Pixels, int Vectors>
struct Tile {
  Vec sums[Pixels][Vectors];

  template <class Columns>
  TWITE_INLINE void start_from_bias(const float* bias, Columns columns) {
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vec first = bias != nullptr ? columns.get(bias, v) : zero();
      TWITE_UNROLL
      for (int p = 0; p < Pixels; ++p) sums[p][v] = first;
    }
  }

  template <class Columns>
  TWITE_INLINE void add(const float* from, size_t stride, Columns columns) {
    TWITE_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      if (p > 0) step(from, stride);
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[p][v] = sums[p][v] + columns.get(from, v);
    }
  }

  template <class Columns>
  TWITE_INLINE void put(float* to, size_t stride, Columns columns) const {
    TWITE_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      if (p > 0) step(to, stride);
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) columns.put(to, v, sums[p][v]);
    }
  }

  template <bool FromBelow>
  TWITE_INLINE void limit(const float& bound) {
    const Vec all = splat(bound);
    TWITE_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[p][v] = FromBelow ? at_least(sums[p][v], all) : at_most(sums[p][v], all);
      }
    }
  }

  // Applies `finish` to the tile that lies at `offset` in its output.
  template <class Columns>
  TWITE_INLINE void finish_at(const Finish& finish, size_t offset, Columns columns) {
    const size_t stride = finish.stride;
    if (finish.residual != nullptr) add(finish.residual + offset, stride, columns);
    if (finish.has_low) limit<true>(finish.low);
    if (finish.has_high) limit<false>(finish.high);
    put(finish.out + offset, stride, columns);
  }
};

}  // namespace twite::cpu::TWITE_TIER
