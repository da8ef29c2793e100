// The vector layer for NEON, on arm64 and on armv7.
#pragma once

#include <arm_neon.h>

#include "backends/cpu/int8_product/lanes.h"

namespace twite::cpu::int8_product::TWITE_TIER {

inline constexpr bool kMasks = false;

TWITE_INLINE Ints round_to_even(Floats x) {
#if defined(__aarch64__)
  return as<Ints>(vcvtnq_s32_f32(as<float32x4_t>(x)));
#else
  // Adding 1.5 * 2^23 rounds. What is too large for that stays large, which narrow() saturates.
  const float32x4_t magic = vdupq_n_f32(12582912.0F);
  const float32x4_t shifted = vaddq_f32(as<float32x4_t>(x), magic);
  return as<Ints>(vqsubq_s32(as<int32x4_t>(shifted), as<int32x4_t>(magic)));
#endif
}

TWITE_INLINE Bytes narrow(Ints a, Ints b, Ints c, Ints d, const Narrowing& narrowing) {
  const auto half = [&](Ints x, Ints y) TWITE_INLINE_LAMBDA {
    const int16x8_t steps =
        vcombine_s16(vqmovn_s32(as<int32x4_t>(x)), vqmovn_s32(as<int32x4_t>(y)));
    return vqmovun_s16(vqaddq_s16(steps, as<int16x8_t>(splat(narrowing.zero_point))));
  };
  uint8x16_t bytes = vcombine_u8(half(a, b), half(c, d));
  bytes = vmaxq_u8(bytes, as<uint8x16_t>(splat(narrowing.low)));
  bytes = vminq_u8(bytes, as<uint8x16_t>(splat(narrowing.high)));
  return as<Bytes>(bytes) ^ as<Bytes>(splat(narrowing.flip));
}

template <int Size, int Index>
TWITE_INLINE void store_piece(uint8_t* to, Bytes bytes, uint64_t /*mask*/) {
  const auto all = as<uint8x16_t>(bytes);
  if constexpr (Size == 16) {
    vst1q_u8(to, all);
  } else {
    static_assert(Size == 8);
    vst1_u8(to, Index == 0 ? vget_low_u8(all) : vget_high_u8(all));
  }
}

TWITE_INLINE Shorts load_widened(const uint8_t* from) {
  return as<Shorts>(vmovl_u8(vld1_u8(from)));
}

#if defined(__ARM_FEATURE_DOTPROD)

// A phone's little cores stall on an operand whose load has only just begun, so the tiles load
// ahead. The compiler moves no load past a pinned value, which keeps that order.
template <class Vector>
TWITE_INLINE Vector pinned(Vector x) {
  __asm__ volatile("" : "+w"(x));
  return x;
}

struct SignedBytes : Method {
  using Element = int8_t;

  // The sum of each vector's lanes.
  TWITE_INLINE static Sums totals(const Sums (&sums)[kTermPixels]) {
    const auto fold = [](Sums a, Sums b) TWITE_INLINE_LAMBDA {
      return as<Sums>(vpaddq_u32(as<uint32x4_t>(a), as<uint32x4_t>(b)));
    };
    return fold(fold(sums[0], sums[1]), fold(sums[2], sums[3]));
  }

  TWITE_INLINE static Sums add_term(Sums sums, Bytes elements) {
    return as<Sums>(vdotq_s32(as<int32x4_t>(sums), as<int8x16_t>(elements), vdupq_n_s8(1)));
  }
};

#endif

}  // namespace twite::cpu::int8_product::TWITE_TIER
