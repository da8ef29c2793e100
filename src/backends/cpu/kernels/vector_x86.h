// The part of the vector layer that the x86-64 tiers share, after their Vec and splat.
#pragma once

#include <immintrin.h>

#include "backends/cpu/kernels/inline.h"

namespace twite::cpu::TWITE_TIER {

TWITE_INLINE Vec operator+(Vec a, Vec b) { return {a.v + b.v}; }
TWITE_INLINE Vec operator-(Vec a, Vec b) { return {a.v - b.v}; }
TWITE_INLINE Vec operator*(Vec a, Vec b) { return {a.v * b.v}; }
TWITE_INLINE Vec operator/(Vec a, Vec b) { return {a.v / b.v}; }
TWITE_INLINE Vec reciprocal(Vec x) { return splat(1) / x; }
TWITE_INLINE Vec to_float(Ints x) { return {__builtin_convertvector(x, decltype(Vec::v))}; }

// A broadcast from memory costs only a load, so the factors stay there. Their number is the
// product's unrolling.
inline constexpr int kFactors = 4;
using Factors = const float*;
TWITE_INLINE Factors load_factors(const float* from) { return from; }
TWITE_INLINE Factors load_factor(const float* from) { return from; }
template <int Index>
TWITE_INLINE Vec fma_factor(Vec w, Factors factors, Vec sum) {
  const Vec factor = splat(factors[Index]);
#if defined(__AVX2__) && !defined(__AVX512F__)
  // AVX2's tiles leave one register free. Given the choice of FMA's three forms, GCC moves the sums
  // from register to register until it spills.
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum.v) : "x"(w.v), "x"(factor.v));
  return sum;
#else
  return fma(w, factor, sum);
#endif
}

// 1 to 3 floats.
TWITE_INLINE __m128 load_few(const float* from, int count) {
  if (count == 1) return _mm_load_ss(from);
  const __m128 pair = _mm_castsi128_ps(_mm_loadu_si64(from));
  return count == 2 ? pair : _mm_movelh_ps(pair, _mm_load_ss(from + 2));
}

// 1 to 3 floats. Masked stores would do, but take dozens of cycles on AMD's cores before Zen 4.
TWITE_INLINE void store_few(float* to, __m128 x, int count) {
  if (count >= 2) {
    _mm_storeu_si64(to, _mm_castps_si128(x));
    x = _mm_movehl_ps(x, x);
  }
  if (count != 2) _mm_store_ss(to + count - 1, x);
}

}  // namespace twite::cpu::TWITE_TIER
