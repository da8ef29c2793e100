// AVX2 with FMA: 16 registers of 8 floats.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/inline.h"

#define TWITE_TIER avx2

namespace twite::cpu::avx2 {

inline constexpr int kLanes = 8;
// 12 sums, the weights and one factor fill the registers.
inline constexpr int kDotPixels[] = {8, 6, 4, 0};
inline constexpr int kDepthwiseVectors = 1;
inline constexpr int kDepthwisePixels = 8;

struct Vec {
  __m256 v;
};
using Ints = int32_t __attribute__((vector_size(32)));

TWITE_INLINE Vec splat(float x) { return {_mm256_set1_ps(x)}; }
TWITE_INLINE Vec fma(Vec a, Vec b, Vec c) { return {_mm256_fmadd_ps(a.v, b.v, c.v)}; }

}  // namespace twite::cpu::avx2

#include "backends/cpu/kernels/vector_x86.h"

namespace twite::cpu::avx2 {

TWITE_INLINE Vec load(const float* from) { return {_mm256_loadu_ps(from)}; }
TWITE_INLINE void store(float* to, Vec x) { _mm256_storeu_ps(to, x.v); }

// No masked load: emulators fault on the lanes that it leaves out.
TWITE_INLINE Vec load_part(const float* from, int count) {
  const __m128 low = count < 4 ? load_few(from, count) : _mm_loadu_ps(from);
  return {_mm256_set_m128(count > 4 ? load_few(from + 4, count - 4) : _mm_setzero_ps(), low)};
}
TWITE_INLINE void store_part(float* to, Vec x, int count) {
  __m128 rest = _mm256_castps256_ps128(x.v);
  if (count >= 4) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(x.v, 1);
  }
  if (count != 4) store_few(to + (count & 4), rest, count & 3);
}

TWITE_INLINE Vec load_quads(const float* from, size_t stride) {
  return {_mm256_set_m128(_mm_loadu_ps(from + stride), _mm_loadu_ps(from))};
}
TWITE_INLINE Vec zip_low(Vec a, Vec b) { return {_mm256_unpacklo_ps(a.v, b.v)}; }
TWITE_INLINE Vec zip_high(Vec a, Vec b) { return {_mm256_unpackhi_ps(a.v, b.v)}; }

TWITE_INLINE Vec sqrt(Vec x) { return {_mm256_sqrt_ps(x.v)}; }
TWITE_INLINE Vec at_least(Vec x, Vec limit) { return {_mm256_max_ps(limit.v, x.v)}; }
TWITE_INLINE Vec at_most(Vec x, Vec limit) { return {_mm256_min_ps(limit.v, x.v)}; }
TWITE_INLINE Vec maximum(Vec a, Vec b) {
  return {_mm256_or_ps(at_least(a, b).v, _mm256_cmp_ps(b.v, b.v, _CMP_UNORD_Q))};
}
TWITE_INLINE Vec minimum(Vec a, Vec b) {
  return {_mm256_or_ps(at_most(a, b).v, _mm256_cmp_ps(b.v, b.v, _CMP_UNORD_Q))};
}
TWITE_INLINE Vec if_less(Vec a, Vec b, Vec x, Vec y) {
  return {_mm256_blendv_ps(y.v, x.v, _mm256_cmp_ps(a.v, b.v, _CMP_LT_OQ))};
}

}  // namespace twite::cpu::avx2
