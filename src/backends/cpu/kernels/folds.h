// Reductions along the rows or the columns of a matrix, and the operators made of them.
#pragma once

#include "backends/cpu/kernels/elementary.h"

namespace twite::cpu::TWITE_TIER {

// A long sum is a sum of short ones, so that its rounding error grows slowly.
inline constexpr size_t kFoldRun = 64;

template <Fold F>
inline constexpr float kNeutral = F == kFoldMin   ? kInfinity
                                  : F == kFoldMax ? -kInfinity
                                                  : 0.0F;

template <Fold F>
TWITE_INLINE Vec merge(Vec a, Vec b) {
  return F == kFoldMin ? minimum(a, b) : F == kFoldMax ? maximum(a, b) : a + b;
}

template <Fold F>
TWITE_INLINE Vec take_in(Vec total, Vec x, Vec center) {
  return F == kFoldSquares ? fma(x - center, x - center, total) : merge<F>(total, x);
}

// `x` in the lanes that `access` reaches, and `other` in the rest.
TWITE_INLINE Vec reached(Whole /*access*/, Vec x, Vec /*other*/) { return x; }
TWITE_INLINE Vec reached(Part access, Vec x, Vec other) {
  constexpr float kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return if_less(load(kLaneNumbers), splat(static_cast<float>(access.count)), x, other);
}

TWITE_INLINE float first_lane(Vec x) {
  float lanes[kLanes];
  store(lanes, x);
  return lanes[0];
}

// The fold of the lanes, in every lane.
template <Fold F>
TWITE_INLINE Vec fold_lanes(Vec x) {
  float lanes[kLanes];
  store(lanes, x);
  TWITE_UNROLL
  for (int half = kLanes / 2; half > 0; half /= 2) {
    TWITE_UNROLL
    for (int i = 0; i < half; ++i) {
      lanes[i] = first_lane(merge<F>(splat(lanes[i]), splat(lanes[i + half])));
    }
  }
  return splat(lanes[0]);
}

// The sums of the lanes of four vectors.
TWITE_INLINE void sum_lanes(const Vec* x, float* sums) {
  if constexpr (kLanes < 4) {
    for (int i = 0; i < 4; ++i) sums[i] = first_lane(x[i]);
  } else {
    const Vec even = zip_low(x[0], x[2]) + zip_high(x[0], x[2]);
    const Vec odd = zip_low(x[1], x[3]) + zip_high(x[1], x[3]);
    float quads[kLanes];
    store(quads, zip_low(even, odd) + zip_high(even, odd));
    Vec total = load_quads(quads, 0);
    TWITE_UNROLL
    for (int i = 4; i < kLanes; i += 4) total = total + load_quads(quads + i, 0);
    store(quads, total);
    __builtin_memcpy(sums, quads, lesser(4, kLanes) * sizeof(float));
  }
}

// The result is in every lane.
template <Fold F>
TWITE_INLINE Vec fold_row(const float* x, size_t count, Vec center) {
  constexpr size_t kRun = kFoldRun * 4 * kLanes;
  const Vec neutral = splat(kNeutral<F>);
  Vec total = neutral;
  for (size_t start = 0; start < count; start += kRun) {
    Vec parts[4] = {neutral, neutral, neutral, neutral};
    for_groups(
        lesser(kRun, count - start), [&](size_t i, auto access, auto vectors) TWITE_INLINE_LAMBDA {
          TWITE_UNROLL
          for (int v = 0; v < decltype(vectors)::kValue; ++v) {
            const Vec next = take_in<F>(parts[v], access.get(x + start + i + v * kLanes), center);
            parts[v] = reached(access, next, parts[v]);
          }
        });
    total = merge<F>(total, merge<F>(merge<F>(parts[0], parts[1]), merge<F>(parts[2], parts[3])));
  }
  return fold_lanes<F>(total);
}

template <Fold F>
void fold_rows(const float* x, size_t rows, size_t columns, const float* center, float scale,
               float* y) {
  for (size_t row = 0; row != rows; ++row) {
    const Vec middle = F == kFoldSquares ? splat(center[row]) : zero();
    y[row] = scale * first_lane(fold_row<F>(x + row * columns, columns, middle));
  }
}

template <Fold F>
void fold_columns(const float* x, size_t rows, size_t columns, const float* center, float scale,
                  float* y) {
  const Vec neutral = splat(kNeutral<F>);
  for (size_t start = 0; start < rows; start += kFoldRun) {
    const size_t end = lesser(start + kFoldRun, rows);
    for_groups(columns, [&](size_t column, auto access, auto vectors) TWITE_INLINE_LAMBDA {
      constexpr int kVectors = decltype(vectors)::kValue;
      Vec total[kVectors];
      Vec middle[kVectors];
      TWITE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        total[v] = neutral;
        middle[v] = F == kFoldSquares ? access.get(center + column + v * kLanes) : zero();
      }
      size_t row = start;
      // A lone vector's rows are joined in fours first, or each would wait for the one before.
      for (; F != kFoldSquares && kVectors == 1 && row + 4 <= end; row += 4) {
        const auto at = [&](size_t i) TWITE_INLINE_LAMBDA {
          return access.get(x + (row + i) * columns + column);
        };
        total[0] = merge<F>(total[0], merge<F>(merge<F>(at(0), at(1)), merge<F>(at(2), at(3))));
      }
      for (; row != end; ++row) {
        TWITE_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          total[v] =
              take_in<F>(total[v], access.get(x + row * columns + column + v * kLanes), middle[v]);
        }
      }
      TWITE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        float* to = y + column + v * kLanes;
        if (start != 0) total[v] = merge<F>(total[v], access.get(to));
        access.put(to, end == rows ? total[v] * splat(scale) : total[v]);
      }
    });
  }
}

// y = (x - center) * scale
TWITE_INLINE void scale_row(const float* x, size_t count, Vec center, Vec scale, float* y) {
  for_vectors(count, [&](size_t i, auto access) TWITE_INLINE_LAMBDA {
    access.put(y + i, (access.get(x + i) - center) * scale);
  });
}

// The logarithm of the sum of a 1 and smaller terms, which the 1 would round away. It clears the 1.
inline Vec log_of_one_and_rest(float* terms, size_t count) {
  for_vectors(count, [&](size_t i, auto access) TWITE_INLINE_LAMBDA {
    const Vec term = access.get(terms + i);
    access.put(terms + i, if_less(term, splat(1), term, zero()));
  });
  return log1p_near_zero(fold_row<kFoldSum>(terms, count, zero()));
}

inline void softmax_rows(const float* x, size_t rows, size_t columns, bool logarithm, float* y) {
  for (size_t row = 0; row != rows; ++row, x += columns, y += columns) {
    const Vec largest = fold_row<kFoldMax>(x, columns, zero());
    for_groups(columns, [&](size_t i, auto access, auto vectors) TWITE_INLINE_LAMBDA {
      if constexpr (decltype(vectors)::kValue == kBundled) {
        store_bundle(y + i, exp_negative(load_bundle(x + i) - largest));
      } else {
        access.put(y + i, exp_negative(access.get(x + i) - largest));
      }
    });
    const Vec total = fold_row<kFoldSum>(y, columns, zero());
    if (logarithm) {
      const Vec shift = first_lane(total) < 2 ? log_of_one_and_rest(y, columns) : log(total);
      for_vectors(columns, [&](size_t i, auto access) TWITE_INLINE_LAMBDA {
        access.put(y + i, access.get(x + i) - largest - shift);
      });
    } else {
      scale_row(y, columns, zero(), reciprocal(total), y);
    }
  }
}

// Four rows at a time, so that the long waits for their sums and roots overlap.
inline void normalize_short_rows(const float* x, size_t rows, size_t columns, bool center,
                                 float epsilon, float* y) {
  const Vec count = splat(static_cast<float>(columns));
  for (size_t row = 0; row < rows; row += kBundled) {
    size_t starts[kBundled];
    TWITE_UNROLL
    for (int r = 0; r < kBundled; ++r) starts[r] = lesser(row + r, rows - 1) * columns;
    const auto get = [&](size_t i, auto access) TWITE_INLINE_LAMBDA {
      return bundle_of([&](int r) TWITE_INLINE_LAMBDA { return access.get(x + starts[r] + i); });
    };
    // finish(the mean of a row's terms), in every lane of that row's vector.
    const auto of_means = [&](const auto& add_term, const auto& finish) TWITE_INLINE_LAMBDA {
      Bundle sums = zero();
      for_vectors(columns, [&](size_t i, auto access) TWITE_INLINE_LAMBDA {
        const Bundle next = add_term(sums, get(i, access));
        TWITE_UNROLL
        for (int r = 0; r < kBundled; ++r) sums.v[r] = reached(access, next.v[r], sums.v[r]);
      });
      float found[kBundled];
      sum_lanes(sums.v, found);
      constexpr int kEach = kLanes < kBundled ? 1 : kBundled;
      for (int r = 0; r < kBundled; r += kEach) {
        float lanes[kLanes];
        store(lanes, finish(load_quads(found + r, 0) / count));
        __builtin_memcpy(found + r, lanes, kEach * sizeof(float));
      }
      return bundle_of([&](int r) TWITE_INLINE_LAMBDA { return splat(found[r]); });
    };

    Bundle mean = zero();
    if (center) {
      mean =
          of_means([](const Bundle& sums, const Bundle& v) TWITE_INLINE_LAMBDA { return sums + v; },
                   [](Vec v) TWITE_INLINE_LAMBDA { return v; });
    }
    const Bundle scale = of_means([&](const Bundle& sums, const Bundle& v)
                                      TWITE_INLINE_LAMBDA { return fma(v - mean, v - mean, sums); },
                                  [&](Vec variance) TWITE_INLINE_LAMBDA {
                                    return splat(1) / sqrt(variance + splat(epsilon));
                                  });
    for_vectors(columns, [&](size_t i, auto access) TWITE_INLINE_LAMBDA {
      const Bundle result = (get(i, access) - mean) * scale;
      TWITE_UNROLL
      for (int r = 0; r < kBundled; ++r) access.put(y + starts[r] + i, result.v[r]);
    });
  }
}

inline void normalize_rows(const float* x, size_t rows, size_t columns, bool center, float epsilon,
                           float* y) {
  if (columns <= kFoldRun * kLanes)
    return normalize_short_rows(x, rows, columns, center, epsilon, y);
  const Vec count = splat(static_cast<float>(columns));
  for (size_t row = 0; row != rows; ++row, x += columns, y += columns) {
    const Vec mean = center ? fold_row<kFoldSum>(x, columns, zero()) / count : zero();
    const Vec variance = fold_row<kFoldSquares>(x, columns, mean) / count;
    scale_row(x, columns, mean, splat(1) / sqrt(variance + splat(epsilon)), y);
  }
}

inline void scale_columns(const float* x, size_t rows, size_t columns, const float* center,
                          const float* scale, float* y) {
  constexpr size_t kCachedFloats = 4096;
  if (columns <= size_t{2} * kLineFloats && rows * columns <= kCachedFloats) {
    for_vectors(columns, [&](size_t first, auto access) TWITE_INLINE_LAMBDA {
      const Vec middle = access.get(center + first);
      const Vec factor = access.get(scale + first);
      _Pragma("GCC unroll 2") for (size_t i = first; i < rows * columns; i += columns) {
        access.put(y + i, (access.get(x + i) - middle) * factor);
      }
    });
    return;
  }
  for (size_t row = 0; row != rows; ++row, x += columns, y += columns) {
    for_vectors(columns, [&](size_t i, auto access) TWITE_INLINE_LAMBDA {
      access.put(y + i, (access.get(x + i) - access.get(center + i)) * access.get(scale + i));
    });
  }
}

}  // namespace twite::cpu::TWITE_TIER
