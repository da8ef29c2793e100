// The integer vector layer for NEON, on arm64 and armv7.
#pragma once

#include <arm_neon.h>

#include "backends/cpu/int8_vector/common.h"

namespace twite::cpu::TWITE_INT8_TIER {

#if defined(__aarch64__)
inline constexpr bool kManyRegisters = true;
#else
inline constexpr bool kManyRegisters = false;
#endif

// Adding 1.5 * 2^23 leaves the rounded integer in the low bits. armv7 has no conversion that
// rounds, and on big arm64 cores that conversion has fewer pipes than these two steps. Beside dot
// products, the other pipes have work enough.
TWITE_INLINE Ints nearest(Floats x) {
#if defined(__ARM_FEATURE_DOTPROD) && defined(__aarch64__)
  return as<Ints>(vcvtnq_s32_f32(as<float32x4_t>(x)));
#else
  const float32x4_t shift = vdupq_n_f32(0x1.8p23F);
  const float32x4_t shifted = vaddq_f32(as<float32x4_t>(x), shift);
  return as<Ints>(vqsubq_s32(as<int32x4_t>(shifted), as<int32x4_t>(shift)));
#endif
}

TWITE_INLINE Shorts widen_to_shorts(const uint8_t* from) {
  return as<Shorts>(vmovl_u8(vld1_u8(from)));
}
TWITE_INLINE Four widen(uint16x8_t low, uint16x8_t high) {
  return {{as<Ints>(vmovl_u16(vget_low_u16(low))), as<Ints>(vmovl_u16(vget_high_u16(low))),
           as<Ints>(vmovl_u16(vget_low_u16(high))), as<Ints>(vmovl_u16(vget_high_u16(high)))}};
}
TWITE_INLINE Four widen(const uint8_t* from) {
  const uint8x16_t x = vld1q_u8(from);
  return widen(vmovl_u8(vget_low_u8(x)), vmovl_u8(vget_high_u8(x)));
}
TWITE_INLINE Four widen(const uint16_t* from) {
  return widen(vld1q_u16(from), vld1q_u16(from + 8));
}

TWITE_INLINE Shorts narrow(Ints a, Ints b) {
  return as<Shorts>(vcombine_s16(vqmovn_s32(as<int32x4_t>(a)), vqmovn_s32(as<int32x4_t>(b))));
}
TWITE_INLINE Bytes narrow(const Four& x) {
  return as<Bytes>(vcombine_u8(vqmovun_s16(as<int16x8_t>(narrow(x.v[0], x.v[1]))),
                               vqmovun_s16(as<int16x8_t>(narrow(x.v[2], x.v[3])))));
}

template <int Half>
TWITE_INLINE void store_half(void* to, Bytes x) {
  const auto whole = as<uint8x16_t>(x);
  vst1_u8(static_cast<uint8_t*>(to), Half == 0 ? vget_low_u8(whole) : vget_high_u8(whole));
}

// sums + a * b, for the low or the high half of the shorts.
template <int Half>
TWITE_INLINE Ints multiply_add(Ints sums, Shorts a, Shorts b) {
  const auto half = [](Shorts x) TWITE_INLINE_LAMBDA {
    return Half == 0 ? vget_low_s16(as<int16x8_t>(x)) : vget_high_s16(as<int16x8_t>(x));
  };
  return as<Ints>(vmlal_s16(as<int32x4_t>(sums), half(a), half(b)));
}

}  // namespace twite::cpu::TWITE_INT8_TIER
