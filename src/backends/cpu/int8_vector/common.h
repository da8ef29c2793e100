// The vector layer of the integer layers. It is the compiler's own vectors, and what they lack.
//
// A tier's source defines TWITE_INT8_TIER, its namespace, and TWITE_INT8_BYTES, the size of a
// vector. Then it includes one of x86.h, neon.h and portable.h, which add, with elements in order:
//
//   widen(bytes or words)      four vectors of unsigned elements from memory
//   widen_to_shorts(bytes)     one vector of them
//   nearest(floats)            ties go to even; for magnitudes below 2^31. Beyond 2^22 only the
//                              sign, and that it is large, are right
//   narrow(four)               to unsigned bytes, saturating
//   narrow(a, b)               to shorts, saturating
//   store_half<0 or 1>
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/inline.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define TWITE_INT8_UNROLL _Pragma("GCC unroll 16")

namespace twite::cpu::TWITE_INT8_TIER {

inline constexpr size_t kBytes = TWITE_INT8_BYTES;
inline constexpr size_t kLanes = kBytes / 4;

using Bytes = uint8_t __attribute__((vector_size(kBytes)));
using Shorts = int16_t __attribute__((vector_size(kBytes)));
using Words = uint16_t __attribute__((vector_size(kBytes)));
using Ints = int32_t __attribute__((vector_size(kBytes)));
using Floats = float __attribute__((vector_size(kBytes)));

// As many elements as one vector has bytes.
struct Four {
  Ints v[4];
};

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

template <class Vector, class Element>
TWITE_INLINE Vector splat(Element x) {
  return x - Vector{};
}

// For numbers and for vectors. A NaN in `x` gives `limit`.
template <class T>
TWITE_INLINE T lesser(T x, T limit) {
  return x < limit ? x : limit;
}
template <class T>
TWITE_INLINE T greater(T x, T limit) {
  return x > limit ? x : limit;
}

TWITE_INLINE Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }

}  // namespace twite::cpu::TWITE_INT8_TIER
