// The parts of attention that are not the product's tile, and the rotary embedding.
#pragma once

#include "backends/cpu/kernels/folds.h"

namespace twite::cpu::TWITE_TIER {

inline void exp_columns(float* x, size_t rows, size_t columns, float* totals) {
  for (size_t column = 0; column != columns; column += kLanes) {
    float* const first = x + column;
    // A NaN may be passed over here, since its power spoils the total anyway.
    Vec even = splat(-kInfinity);
    Vec odd = even;
    size_t row = 0;
    for (; row + 2 <= rows; row += 2) {
      even = at_least(even, load(first + row * columns));
      odd = at_least(odd, load(first + (row + 1) * columns));
    }
    if (row < rows) even = at_least(even, load(first + row * columns));
    const Vec largest = at_least(even, odd);
    const Vec shift = if_less(splat(-kInfinity), largest, largest, zero());

    Vec total = zero();
    for (size_t start = 0; start < rows; start += kFoldRun) {
      Vec part = zero();
      float* const end = first + lesser(start + kFoldRun, rows) * columns;
      for (float* at = first + start * columns; at != end; at += columns) {
        const Vec power = exp_negative(load(at) - shift);
        store(at, power);
        part = part + power;
      }
      total = total + part;
    }
    store(totals + column, total);
  }
}

inline void row_products(const float* x, size_t stride, size_t rows, size_t columns,
                         const float* vector, float* y) {
  for (size_t row = 0; row != rows; ++row, x += stride) {
    Vec sum = zero();
    for_vectors(columns, [&](size_t i, auto access) TWITE_INLINE_LAMBDA {
      sum = fma(access.get(x + i), access.get(vector + i), sum);
    });
    y[row] = first_lane(fold_lanes<kFoldSum>(sum));
  }
}

inline void column_products(const float* x, size_t stride, size_t rows, size_t columns,
                            const float* vector, float* y) {
  for_groups(columns, [&](size_t column, auto access, auto vectors) TWITE_INLINE_LAMBDA {
    constexpr int kVectors = decltype(vectors)::kValue;
    Vec sums[kVectors];
    TWITE_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] = zero();
    for (size_t row = 0; row != rows; ++row) {
      const Vec factor = splat(vector[row]);
      TWITE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[v] = fma(access.get(x + row * stride + column + v * kLanes), factor, sums[v]);
      }
    }
    TWITE_UNROLL
    for (int v = 0; v < kVectors; ++v) access.put(y + column + v * kLanes, sums[v]);
  });
}

inline void rotate_halves(const float* x, const float* cos, const float* sin, size_t half,
                          float* y) {
  for_vectors(half, [&](size_t i, auto access) TWITE_INLINE_LAMBDA {
    const size_t j = half + i;
    const Vec first = access.get(x + i);
    const Vec second = access.get(x + j);
    access.put(y + i, first * access.get(cos + i) - second * access.get(sin + i));
    access.put(y + j, second * access.get(cos + j) + first * access.get(sin + j));
  });
}

}  // namespace twite::cpu::TWITE_TIER
