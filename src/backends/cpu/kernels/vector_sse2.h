// The x86-64 baseline: 16 registers of 4 floats, and no fused multiply-add.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/inline.h"

#define TWITE_TIER sse2

namespace twite::cpu::sse2 {

inline constexpr int kLanes = 4;
// A product needs a register of its own before it is added.
inline constexpr int kDotPixels[] = {8, 5, 4, 0};
inline constexpr int kDepthwiseVectors = 1;
inline constexpr int kDepthwisePixels = 7;

struct Vec {
  __m128 v;
};
using Ints = int32_t __attribute__((vector_size(16)));

TWITE_INLINE Vec splat(float x) { return {_mm_set1_ps(x)}; }
TWITE_INLINE Vec fma(Vec a, Vec b, Vec c) { return {a.v * b.v + c.v}; }

}  // namespace twite::cpu::sse2

#include "backends/cpu/kernels/vector_x86.h"

namespace twite::cpu::sse2 {

TWITE_INLINE Vec load(const float* from) { return {_mm_loadu_ps(from)}; }
TWITE_INLINE void store(float* to, Vec x) { _mm_storeu_ps(to, x.v); }
TWITE_INLINE Vec load_part(const float* from, int count) { return {load_few(from, count)}; }
TWITE_INLINE void store_part(float* to, Vec x, int count) { store_few(to, x.v, count); }

TWITE_INLINE Vec load_quads(const float* from, size_t /*stride*/) { return load(from); }
TWITE_INLINE Vec zip_low(Vec a, Vec b) { return {_mm_unpacklo_ps(a.v, b.v)}; }
TWITE_INLINE Vec zip_high(Vec a, Vec b) { return {_mm_unpackhi_ps(a.v, b.v)}; }

TWITE_INLINE Vec sqrt(Vec x) { return {_mm_sqrt_ps(x.v)}; }
TWITE_INLINE Vec at_least(Vec x, Vec limit) { return {_mm_max_ps(limit.v, x.v)}; }
TWITE_INLINE Vec at_most(Vec x, Vec limit) { return {_mm_min_ps(limit.v, x.v)}; }
TWITE_INLINE Vec maximum(Vec a, Vec b) {
  return {_mm_or_ps(at_least(a, b).v, _mm_cmpunord_ps(b.v, b.v))};
}
TWITE_INLINE Vec minimum(Vec a, Vec b) {
  return {_mm_or_ps(at_most(a, b).v, _mm_cmpunord_ps(b.v, b.v))};
}
TWITE_INLINE Vec if_less(Vec a, Vec b, Vec x, Vec y) {
  const __m128 less = _mm_cmplt_ps(a.v, b.v);
  return {_mm_or_ps(_mm_and_ps(less, x.v), _mm_andnot_ps(less, y.v))};
}

}  // namespace twite::cpu::sse2
