// Batch normalization in training. Each kernel is one sweep, and is bound by memory.
#pragma once

#include "backends/cpu/kernels/fetch.h"

namespace twite::cpu::TWITE_TIER {

// For the kernels that write: body(offset, column, access) for each vector, in the order of memory.
// Several rows at a time would save loads, but writing them is far slower.
template <class Body>
TWITE_INLINE void for_row_vectors(const StandardizeArgs& args, const Body& body) {
  for (size_t row = 0; row != args.rows; ++row) {
    for_vectors(args.columns, [&](size_t column, auto access) TWITE_INLINE_LAMBDA {
      body(row * args.columns + column, column, access);
    });
  }
}

// For the kernels that sum: body(offset, column, access, how many rows) for each vector of columns
// of each few rows, which then update the sums together.
template <bool HasGradient, class Body>
TWITE_INLINE void for_strips(const StandardizeArgs& args, const Body& body) {
  constexpr int kRows = 4;
  const size_t columns = args.columns;
  size_t row = 0;
  for (; row + kRows <= args.rows; row += kRows) {
    for_vectors(columns, [&](size_t column, auto access) TWITE_INLINE_LAMBDA {
      const size_t swept = row * columns + column * kRows;
      fetch_further_on<kRows * kLanes>(args.x + swept);
      if constexpr (HasGradient) fetch_further_on<kRows * kLanes>(args.gradient + swept);
      body(row * columns + column, column, access, Count<kRows>{});
    });
  }
  for (; row != args.rows; ++row) {
    for_vectors(columns, [&](size_t column, auto access) TWITE_INLINE_LAMBDA {
      body(row * columns + column, column, access, Count<1>{});
    });
  }
}

// StandardizeArgs' values for one vector of columns.
template <bool Clamps>
struct Standardizer {
  template <class Access>
  TWITE_INLINE Standardizer(const StandardizeArgs& args, size_t column, Access access)
      : center(access.get(args.center + column)),
        factor(access.get(args.factor + column)),
        bias(access.get(args.bias + column)),
        low(splat(args.low)),
        high(splat(args.high)) {}

  TWITE_INLINE Vec result(Vec deviation) const {
    const Vec linear = fma(deviation, factor, bias);
    return Clamps ? clamp(linear, low, high) : linear;
  }
  TWITE_INLINE Vec gated(Vec deviation, Vec gradient) const {
    if constexpr (!Clamps) return gradient;
    const Vec linear = fma(deviation, factor, bias);
    return if_less(low, linear, if_less(linear, high, gradient, zero()), zero());
  }

  Vec center;
  Vec factor;
  Vec bias;
  Vec low;
  Vec high;
};

// Adds to the two rows of sums.
template <class Access>
TWITE_INLINE void add_to_sums(const StandardizeArgs& args, size_t column, Access access, Vec first,
                              Vec second) {
  float* sums = args.out + column;
  access.put(sums, access.get(sums) + first);
  access.put(sums + args.sums_stride, access.get(sums + args.sums_stride) + second);
}

// Each takes a copy of its arguments, which no store can be thought to change.

inline void sum_deviations(const StandardizeArgs& given) {
  const StandardizeArgs args = given;
  for_strips<false>(args,
                    [&](size_t at, size_t column, auto access, auto rows) TWITE_INLINE_LAMBDA {
                      const Vec center = access.get(args.center + column);
                      Vec sum = access.get(args.x + at) - center;
                      Vec squares = sum * sum;
                      TWITE_UNROLL
                      for (int r = 1; r < decltype(rows)::kValue; ++r) {
                        const Vec deviation = access.get(args.x + at + r * args.columns) - center;
                        sum = sum + deviation;
                        squares = fma(deviation, deviation, squares);
                      }
                      add_to_sums(args, column, access, sum, squares);
                    });
}

template <bool Clamps>
void standardize(const StandardizeArgs& given) {
  const StandardizeArgs args = given;
  for_row_vectors(args, [&](size_t at, size_t column, auto access) TWITE_INLINE_LAMBDA {
    const Standardizer<Clamps> by(args, column, access);
    access.put(args.out + at, by.result(access.get(args.x + at) - by.center));
  });
}

template <bool Clamps>
void sum_gradients(const StandardizeArgs& given) {
  const StandardizeArgs args = given;
  for_strips<true>(args, [&](size_t at, size_t column, auto access, auto rows) TWITE_INLINE_LAMBDA {
    const Standardizer<Clamps> by(args, column, access);
    Vec sum = zero();
    Vec products = zero();
    TWITE_UNROLL
    for (int r = 0; r < decltype(rows)::kValue; ++r, at += args.columns) {
      const Vec deviation = access.get(args.x + at) - by.center;
      const Vec gradient = by.gated(deviation, access.get(args.gradient + at));
      sum = r == 0 ? gradient : sum + gradient;
      products = fma(gradient, deviation, products);
    }
    add_to_sums(args, column, access, sum, products);
  });
}

template <bool Clamps>
void standardize_gradient(const StandardizeArgs& given) {
  const StandardizeArgs args = given;
  for_row_vectors(args, [&](size_t at, size_t column, auto access) TWITE_INLINE_LAMBDA {
    const Standardizer<Clamps> by(args, column, access);
    const Vec deviation = access.get(args.x + at) - by.center;
    const Vec gradient = by.gated(deviation, access.get(args.gradient + at));
    const Vec through_moments =
        fma(deviation, access.get(args.slope + column), access.get(args.offset + column));
    access.put(args.out + at, fma(gradient, by.factor, through_moments));
  });
}

template <bool Clamps>
inline constexpr StandardizeKernels kStandardize{standardize<Clamps>, sum_gradients<Clamps>,
                                                 standardize_gradient<Clamps>};

}  // namespace twite::cpu::TWITE_TIER
