// The vector layer's common part. A tier's own header comes first, and defines in its namespace:
//
//   Vec, Ints, kLanes     vectors of floats and of int32, and their length
//   load, store, splat    and load_part and store_part for 1 to kLanes - 1 elements; the rest load
//   0
//   + - * /, sqrt         correctly rounded
//   fma(a, b, c)          a * b + c, fused or not
//   reciprocal            within 2 ulp
//   at_least, at_most     (x, limit): a NaN in x stays
//   maximum, minimum      NaN if either is
//   if_less(a, b, x, y)   a < b ? x : y
//   to_float              from Ints
//   Factors, kFactors     consecutive floats of one pixel, which load_factors reads and
//                         fma_factor<i>(w, factors, sum) multiplies by, by lane where it can
//   load_factor           reads only the first of them
//   load_quads            (from, stride): each four lanes from a place of their own
//   zip_low, zip_high     within each four lanes: a0 b0 a1 b1, and a2 b2 a3 b3
//   kDotPixels            the tallest register tile for each width in vectors
//   kDepthwiseVectors, kDepthwisePixels    the depthwise register tile
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/kernels.h"

// Register tiles exist only if every loop over them is unrolled.
#define TWITE_UNROLL _Pragma("GCC unroll 32")

namespace twite::cpu::TWITE_TIER {

inline constexpr float kInfinity = __builtin_huge_valf();
inline constexpr int kLineFloats = 16;  // Of a cache line.

TWITE_INLINE size_t lesser(size_t a, size_t b) { return a < b ? a : b; }

TWITE_INLINE Ints bits(Vec x) { return __builtin_bit_cast(Ints, x); }
TWITE_INLINE Vec from_bits(Ints x) { return __builtin_bit_cast(Vec, x); }

TWITE_INLINE Vec zero() { return splat(0); }
TWITE_INLINE Vec abs(Vec x) { return from_bits(bits(x) & INT32_MAX); }
TWITE_INLINE Vec operator-(Vec x) { return from_bits(bits(x) ^ INT32_MIN); }
TWITE_INLINE Vec with_sign(Vec magnitude, Vec sign) {
  return from_bits((bits(magnitude) & INT32_MAX) | (bits(sign) & INT32_MIN));
}
TWITE_INLINE Vec clamp(Vec x, Vec low, Vec high) { return at_most(at_least(x, low), high); }

// Access to whole vectors, and to one that may be cut short, behind one interface.
struct Whole {
  TWITE_INLINE static Vec get(const float* from) { return load(from); }
  TWITE_INLINE static void put(float* to, Vec x) { store(to, x); }
};
struct Part {
  int count;  // 1 to kLanes - 1
  TWITE_INLINE Vec get(const float* from) const { return load_part(from, count); }
  TWITE_INLINE void put(float* to, Vec x) const { store_part(to, x, count); }
};

// Calls body(offset, access) for each vector of `count` elements.
template <class Body>
TWITE_INLINE void for_vectors(size_t count, const Body& body) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, Whole{});
  if (i < count) body(i, Part{static_cast<int>(count - i)});
}

template <int N>
struct Count {
  static constexpr int kValue = N;
};

// Four vectors at a time while there are that many, which hides the latency of combining them.
// Calls body(offset, access, how many vectors).
template <class Body>
TWITE_INLINE void for_groups(size_t count, const Body& body) {
  constexpr size_t kGroup = size_t{4} * kLanes;
  size_t i = 0;
  for (; i + kGroup <= count; i += kGroup) body(i, Whole{}, Count<4>{});
  for_vectors(count - i,
              [&](size_t j, auto access) TWITE_INLINE_LAMBDA { body(i + j, access, Count<1>{}); });
}

}  // namespace twite::cpu::TWITE_TIER
