// AVX-512: 32 registers of 16 floats, and masks for what is left over.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/inline.h"

#define TWITE_TIER avx512

namespace twite::cpu::avx512 {

inline constexpr int kLanes = 16;
// Up to 24 sums, but GCC spills 8 by 3. A tile is no taller than 8, since each pixel's pointer
// takes a general register.
inline constexpr int kDotPixels[] = {8, 8, 7, 6};
inline constexpr int kDepthwiseVectors = 1;
inline constexpr int kDepthwisePixels = 8;

struct Vec {
  __m512 v;
};
using Ints = int32_t __attribute__((vector_size(64)));

TWITE_INLINE Vec splat(float x) { return {_mm512_set1_ps(x)}; }
TWITE_INLINE Vec fma(Vec a, Vec b, Vec c) { return {_mm512_fmadd_ps(a.v, b.v, c.v)}; }

}  // namespace twite::cpu::avx512

#include "backends/cpu/kernels/vector_x86.h"

namespace twite::cpu::avx512 {

TWITE_INLINE __mmask16 first_lanes(int count) { return static_cast<__mmask16>((1U << count) - 1); }

TWITE_INLINE Vec load(const float* from) { return {_mm512_loadu_ps(from)}; }
TWITE_INLINE void store(float* to, Vec x) { _mm512_storeu_ps(to, x.v); }
TWITE_INLINE Vec load_part(const float* from, int count) {
  return {_mm512_maskz_loadu_ps(first_lanes(count), from)};
}
TWITE_INLINE void store_part(float* to, Vec x, int count) {
  _mm512_mask_storeu_ps(to, first_lanes(count), x.v);
}

TWITE_INLINE Vec load_quads(const float* from, size_t stride) {
  __m512 all = _mm512_broadcast_f32x4(_mm_loadu_ps(from));
  all = _mm512_insertf32x4(all, _mm_loadu_ps(from + stride), 1);
  all = _mm512_insertf32x4(all, _mm_loadu_ps(from + 2 * stride), 2);
  return {_mm512_insertf32x4(all, _mm_loadu_ps(from + 3 * stride), 3)};
}
TWITE_INLINE Vec zip_low(Vec a, Vec b) { return {_mm512_unpacklo_ps(a.v, b.v)}; }
TWITE_INLINE Vec zip_high(Vec a, Vec b) { return {_mm512_unpackhi_ps(a.v, b.v)}; }

TWITE_INLINE Vec sqrt(Vec x) { return {_mm512_sqrt_ps(x.v)}; }
TWITE_INLINE Vec at_least(Vec x, Vec limit) { return {_mm512_max_ps(limit.v, x.v)}; }
TWITE_INLINE Vec at_most(Vec x, Vec limit) { return {_mm512_min_ps(limit.v, x.v)}; }
TWITE_INLINE Vec maximum(Vec a, Vec b) {
  return {_mm512_mask_max_ps(b.v, _mm512_cmp_ps_mask(b.v, b.v, _CMP_ORD_Q), b.v, a.v)};
}
TWITE_INLINE Vec minimum(Vec a, Vec b) {
  return {_mm512_mask_min_ps(b.v, _mm512_cmp_ps_mask(b.v, b.v, _CMP_ORD_Q), b.v, a.v)};
}
TWITE_INLINE Vec if_less(Vec a, Vec b, Vec x, Vec y) {
  return {_mm512_mask_blend_ps(_mm512_cmp_ps_mask(a.v, b.v, _CMP_LT_OQ), y.v, x.v)};
}

}  // namespace twite::cpu::avx512
