// NEON, with vectors of 4 floats: 32 registers on arm64, and 16 on armv7.
#pragma once

#include <arm_neon.h>

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/inline.h"

#define TWITE_TIER neon

namespace twite::cpu::neon {

inline constexpr int kLanes = 4;

struct Vec {
  float32x4_t v;
};
using Ints = int32_t __attribute__((vector_size(16)));

TWITE_INLINE Vec splat(float x) { return {vdupq_n_f32(x)}; }
TWITE_INLINE Vec load(const float* from) { return {vld1q_f32(from)}; }
TWITE_INLINE void store(float* to, Vec x) { vst1q_f32(to, x.v); }
TWITE_INLINE Vec load_part(const float* from, int count) {
  if (count == 1) return {vld1q_lane_f32(from, vdupq_n_f32(0), 0)};
  const float32x4_t pair = vcombine_f32(vld1_f32(from), vdup_n_f32(0));
  return {count == 2 ? pair : vld1q_lane_f32(from + 2, pair, 2)};
}
TWITE_INLINE void store_part(float* to, Vec x, int count) {
  if (count == 1) {
    vst1q_lane_f32(to, x.v, 0);
  } else {
    vst1_f32(to, vget_low_f32(x.v));
    if (count == 3) vst1q_lane_f32(to + 2, x.v, 2);
  }
}

TWITE_INLINE Vec load_quads(const float* from, size_t /*stride*/) { return load(from); }
TWITE_INLINE Vec zip_low(Vec a, Vec b) { return {vzipq_f32(a.v, b.v).val[0]}; }
TWITE_INLINE Vec zip_high(Vec a, Vec b) { return {vzipq_f32(a.v, b.v).val[1]}; }

TWITE_INLINE Vec operator+(Vec a, Vec b) { return {vaddq_f32(a.v, b.v)}; }
TWITE_INLINE Vec operator-(Vec a, Vec b) { return {vsubq_f32(a.v, b.v)}; }
TWITE_INLINE Vec operator*(Vec a, Vec b) { return {vmulq_f32(a.v, b.v)}; }
TWITE_INLINE Vec maximum(Vec a, Vec b) { return {vmaxq_f32(a.v, b.v)}; }
TWITE_INLINE Vec minimum(Vec a, Vec b) { return {vminq_f32(a.v, b.v)}; }
TWITE_INLINE Vec at_least(Vec x, Vec limit) { return maximum(x, limit); }
TWITE_INLINE Vec at_most(Vec x, Vec limit) { return minimum(x, limit); }
TWITE_INLINE Vec if_less(Vec a, Vec b, Vec x, Vec y) {
  return {vbslq_f32(vcltq_f32(a.v, b.v), x.v, y.v)};
}
TWITE_INLINE Vec to_float(Ints x) { return {vcvtq_f32_s32(__builtin_bit_cast(int32x4_t, x))}; }

#if defined(__aarch64__)

// Each pixel's factors take a register too: 5 by 4 uses 20 + 5 + 4 of the 32. Twenty sums keep the
// four FMA pipes of the widest cores busy.
inline constexpr int kDotPixels[] = {8, 8, 7, 5};
inline constexpr int kDepthwiseVectors = 2;
inline constexpr int kDepthwisePixels = 7;

TWITE_INLINE Vec fma(Vec a, Vec b, Vec c) { return {vfmaq_f32(c.v, a.v, b.v)}; }
TWITE_INLINE Vec operator/(Vec a, Vec b) { return {vdivq_f32(a.v, b.v)}; }
TWITE_INLINE Vec reciprocal(Vec x) { return splat(1) / x; }
TWITE_INLINE Vec sqrt(Vec x) { return {vsqrtq_f32(x.v)}; }

inline constexpr int kFactors = 4;
using Factors = float32x4_t;
TWITE_INLINE Factors load_factors(const float* from) { return vld1q_f32(from); }
TWITE_INLINE Factors load_factor(const float* from) { return vdupq_n_f32(*from); }
template <int Index>
TWITE_INLINE Vec fma_factor(Vec w, Factors factors, Vec sum) {
  return {vfmaq_laneq_f32(sum.v, w.v, factors, Index)};
}

#else

// Each pixel's factors take a register too: 4 by 2 uses 8 + 4 + 2 of the 16.
inline constexpr int kDotPixels[] = {6, 4, 0, 0};
inline constexpr int kDepthwiseVectors = 1;
inline constexpr int kDepthwisePixels = 7;

// Not fused: the Cortex-A9 has no such instruction, and no core has one by lane. Clang splits the
// intrinsic into a product and a sum, and reorders a plain asm, and either way a tile spills.
TWITE_INLINE Vec fma(Vec a, Vec b, Vec c) {
  __asm__ volatile("vmla.f32 %q0, %q1, %q2" : "+w"(c.v) : "w"(a.v), "w"(b.v));
  return c;
}

// NEON has only estimates here, so these two go through the scalar unit.
TWITE_INLINE Vec operator/(Vec a, Vec b) {
  return {float32x4_t{a.v[0] / b.v[0], a.v[1] / b.v[1], a.v[2] / b.v[2], a.v[3] / b.v[3]}};
}
TWITE_INLINE Vec sqrt(Vec x) {
  return {float32x4_t{__builtin_sqrtf(x.v[0]), __builtin_sqrtf(x.v[1]), __builtin_sqrtf(x.v[2]),
                      __builtin_sqrtf(x.v[3])}};
}
TWITE_INLINE Vec reciprocal(Vec x) {
  float32x4_t estimate = vrecpeq_f32(x.v);
  estimate = vmulq_f32(estimate, vrecpsq_f32(estimate, x.v));
  return {vmulq_f32(estimate, vrecpsq_f32(estimate, x.v))};
}

inline constexpr int kFactors = 4;
using Factors = float32x4_t;
TWITE_INLINE Factors load_factors(const float* from) { return vld1q_f32(from); }
TWITE_INLINE Factors load_factor(const float* from) { return vld1q_dup_f32(from); }
template <int Index>
TWITE_INLINE Vec fma_factor(Vec w, Factors factors, Vec sum) {
  // A lane is named within a register's low (e) or high (f) half, in the first eight (t) only.
  if constexpr (Index < 2) {
    __asm__ volatile("vmla.f32 %q0, %q1, %e2[%c3]"
                     : "+w"(sum.v)
                     : "w"(w.v), "t"(factors), "i"(Index));
  } else {
    __asm__ volatile("vmla.f32 %q0, %q1, %f2[%c3]"
                     : "+w"(sum.v)
                     : "w"(w.v), "t"(factors), "i"(Index - 2));
  }
  return sum;
}

#endif

}  // namespace twite::cpu::neon
