// The parts of attention that are not the product's tile, and the rotary embedding.
#pragma once

#include "backends/cpu/kernels/folds.h"

namespace twite::cpu::TWITE_TIER {

// A NaN may be passed over here, since its power spoils the total anyway.
TWITE_INLINE Vec largest_of_column(const float* x, size_t rows, size_t stride) {
  Bundle most = splat(-kInfinity);
  size_t row = 0;
  for (; row + kBundled <= rows; row += kBundled) {
    TWITE_UNROLL
    for (int i = 0; i < kBundled; ++i)
      most.v[i] = at_least(load(x + (row + i) * stride), most.v[i]);
  }
  for (; row != rows; ++row) most.v[0] = at_least(load(x + row * stride), most.v[0]);
  return at_least(at_least(most.v[0], most.v[1]), at_least(most.v[2], most.v[3]));
}

inline void exp_columns(float* x, size_t rows, size_t columns, float* totals) {
  for (size_t column = 0; column != columns; column += kLanes) {
    float* const first = x + column;
    const Vec largest = largest_of_column(first, rows, columns);
    const Vec shift = if_less(splat(-kInfinity), largest, largest, zero());
    // Rounding the exponent spoils only powers that are too small to matter in the total.
    const auto power = [&](const auto& scores) TWITE_INLINE_LAMBDA {
      return exp2_negative((scores - shift) * splat(kLog2OfE));
    };
    Vec total = zero();
    for (size_t start = 0; start < rows; start += kFoldRun) {
      Vec part = zero();
      const size_t end = lesser(start + kFoldRun, rows);
      size_t row = start;
      for (; row + kBundled <= end; row += kBundled) {
        float* const at = first + row * columns;
        const Bundle powers = power(load_bundle(at, columns));
        store_bundle(at, powers, columns);
        part = part + ((powers.v[0] + powers.v[1]) + (powers.v[2] + powers.v[3]));
      }
      for (; row != end; ++row) {
        float* const at = first + row * columns;
        const Vec one = power(load(at));
        store(at, one);
        part = part + one;
      }
      total = total + part;
    }
    store(totals + column, total);
  }
}

// Four rows at a time share the loads of the vector, and the summing of the lanes.
inline void row_products(const float* x, size_t stride, size_t rows, size_t columns,
                         const float* vector, float* y) {
  for (size_t row = 0; row < rows; row += 4) {
    const float* from[4];
    Vec sums[4];
    TWITE_UNROLL
    for (int r = 0; r < 4; ++r) {
      from[r] = x + lesser(row + r, rows - 1) * stride;
      sums[r] = zero();
    }
    for_vectors(columns, [&](size_t i, auto access) TWITE_INLINE_LAMBDA {
      const Vec factors = access.get(vector + i);
      TWITE_UNROLL
      for (int r = 0; r < 4; ++r) sums[r] = fma(access.get(from[r] + i), factors, sums[r]);
    });
    if (row + 4 <= rows) {
      sum_lanes(sums, y + row);
    } else {
      float last[4];
      sum_lanes(sums, last);
      for (size_t r = 0; r != rows % 4; ++r) y[row + r] = last[r];
    }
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
