// Batch normalization in training. Each kernel is one sweep, in the order of memory: it takes a few
// rows at a time, which share what is loaded for their columns.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace twite::cpu::TWITE_TIER {

inline constexpr int kStandardizeRows = 4;

// Calls body(offset, column, access, how many rows) for each vector of columns of each few rows.
template <class Body>
TWITE_INLINE void for_strips(size_t rows, size_t columns, const Body& body) {
  const auto strip = [&](size_t row, auto count) TWITE_INLINE_LAMBDA {
    for_vectors(columns, [&](size_t column, auto access) TWITE_INLINE_LAMBDA {
      body(row * columns + column, column, access, count);
    });
  };
  size_t row = 0;
  for (; row + kStandardizeRows <= rows; row += kStandardizeRows) {
    strip(row, Count<kStandardizeRows>{});
  }
  for (; row != rows; ++row) strip(row, Count<1>{});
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
  for_strips(args.rows, args.columns,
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
  for_strips(args.rows, args.columns,
             [&](size_t at, size_t column, auto access, auto rows) TWITE_INLINE_LAMBDA {
               const Standardizer<Clamps> by(args, column, access);
               TWITE_UNROLL
               for (int r = 0; r < decltype(rows)::kValue; ++r, at += args.columns) {
                 access.put(args.out + at, by.result(access.get(args.x + at) - by.center));
               }
             });
}

template <bool Clamps>
void sum_gradients(const StandardizeArgs& given) {
  const StandardizeArgs args = given;
  for_strips(args.rows, args.columns,
             [&](size_t at, size_t column, auto access, auto rows) TWITE_INLINE_LAMBDA {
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
  for_strips(args.rows, args.columns,
             [&](size_t at, size_t column, auto access, auto rows) TWITE_INLINE_LAMBDA {
               const Standardizer<Clamps> by(args, column, access);
               const Vec slope = access.get(args.slope + column);
               const Vec offset = access.get(args.offset + column);
               TWITE_UNROLL
               for (int r = 0; r < decltype(rows)::kValue; ++r, at += args.columns) {
                 const Vec deviation = access.get(args.x + at) - by.center;
                 const Vec gradient = by.gated(deviation, access.get(args.gradient + at));
                 access.put(args.out + at, fma(gradient, by.factor, fma(deviation, slope, offset)));
               }
             });
}

template <bool Clamps>
inline constexpr StandardizeKernels kStandardize{standardize<Clamps>, sum_gradients<Clamps>,
                                                 standardize_gradient<Clamps>};

}  // namespace twite::cpu::TWITE_TIER
