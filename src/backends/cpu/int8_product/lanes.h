// The vectors that the templates here are written in. A tier's source defines TWITE_TIER and
// TWITE_LANES, and then includes two headers. The first adds, for its architecture:
//
//   round_to_even(floats)            below 2^31 in size
//   narrow(a, b, c, d, narrowing)    the bytes of four vectors, in order
//   store_piece<Size, Index>(to, bytes, mask)    the mask counts only if kMasks
//
// The second defines `Direct`, the way to multiply:
//
//   Element, Weight, kGroup, kSpeed, and kRows: the tallest tile for each width in vectors
//   kStep, kLongStep                 the depths that step() takes
//   kRowsTogether, exchange(sums)    before and after the loops, to and from step()'s own order
//   Zero, load_zero(zeros, vector)   zero points, in the form that step() wants
//   step<Depth>(sums, rows, k, weights, zeros)
//   add_term(sums, elements), totals(sums)    if Table::terms is needed
#pragma once

#include "backends/cpu/int8_product/table.h"
#include "backends/cpu/kernels/inline.h"

// Register tiles exist only if every loop over them is unrolled.
#define TWITE_UNROLL _Pragma("GCC unroll 32")

namespace twite::cpu::int8_product::TWITE_TIER {

inline constexpr int kLanes = TWITE_LANES;
inline constexpr size_t kVectorBytes = size_t{4} * kLanes;

using Sums = uint32_t __attribute__((vector_size(kVectorBytes)));
using Ints = int32_t __attribute__((vector_size(kVectorBytes)));
using Floats = float __attribute__((vector_size(kVectorBytes)));
using Shorts = uint16_t __attribute__((vector_size(kVectorBytes)));
using Bytes = uint8_t __attribute__((vector_size(kVectorBytes)));

template <class To, class From>
TWITE_INLINE To as(From x) {
  return __builtin_bit_cast(To, x);
}

template <class Vector>
TWITE_INLINE Vector load(const void* from) {
  Vector x;
  __builtin_memcpy(&x, from, sizeof x);
  return x;
}

template <class Vector>
TWITE_INLINE void store(void* to, Vector x) {
  __builtin_memcpy(to, &x, sizeof x);
}

TWITE_INLINE Sums splat(uint32_t x) { return Sums{} + x; }
TWITE_INLINE Floats to_floats(Sums x) { return __builtin_convertvector(as<Ints>(x), Floats); }

template <int N>
struct Count {
  static constexpr int kValue = N;
};

// Calls body(Count<i>) for each i below N, where a constant is needed.
template <int N, class Body>
TWITE_INLINE void for_each_index(const Body& body) {
  if constexpr (N > 0) {
    for_each_index<N - 1>(body);
    body(Count<N - 1>{});
  }
}

// What most ways to multiply have in common.
struct Method {
  using Weight = int8_t;
  static constexpr size_t kStep = 4;
  static constexpr size_t kLongStep = 4;
  static constexpr int kRowsTogether = 1;

  template <int Rows, int Vectors>
  TWITE_INLINE static void exchange(Sums (& /*sums*/)[Rows][Vectors]) {}

  struct Zero {};
  TWITE_INLINE static Zero load_zero(const int8_t* /*zeros*/, int /*vector*/) { return {}; }
};

}  // namespace twite::cpu::int8_product::TWITE_TIER
