// The vector layer for x86-64, at each of its three widths.
#pragma once

#include <immintrin.h>

#include "backends/cpu/int8_product/lanes.h"

#if TWITE_LANES == 4
#define TWITE_MM(name) _mm_##name
#elif TWITE_LANES == 8
#define TWITE_MM(name) _mm256_##name
#else
#define TWITE_MM(name) _mm512_##name
#endif

namespace twite::cpu::int8_product::TWITE_TIER {

using Register = decltype(TWITE_MM(set1_epi32)(0));
inline constexpr bool kMasks = kLanes == 16;

// Four bytes, in every lane. As floats they need only a load, even on AMD's cores.
TWITE_INLINE Register broadcast(const void* from) {
  return as<Register>(TWITE_MM(set1_ps)(load<float>(from)));
}

// Makes the compiler keep `x` in a register from here on. Otherwise GCC copies sums from register
// to register in each step, or reorders a step until it spills.
template <class Vector>
TWITE_INLINE void pin(Vector& x) {
  __asm__ volatile("" : "+v"(x));
}

TWITE_INLINE Ints round_to_even(Floats x) { return as<Ints>(TWITE_MM(cvtps_epi32)(x)); }

TWITE_INLINE Bytes narrow(Ints a, Ints b, Ints c, Ints d, const Narrowing& narrowing) {
  const auto shorts = [&](Ints x, Ints y) TWITE_INLINE_LAMBDA {
    const Register steps = TWITE_MM(packs_epi32)(as<Register>(x), as<Register>(y));
    return TWITE_MM(adds_epi16)(steps, broadcast(&narrowing.zero_point));
  };
  Register bytes = TWITE_MM(packus_epi16)(shorts(a, b), shorts(c, d));
  bytes = TWITE_MM(max_epu8)(bytes, broadcast(&narrowing.low));
  bytes = TWITE_MM(min_epu8)(bytes, broadcast(&narrowing.high));
  bytes ^= broadcast(&narrowing.flip);
  // Packing works within each 128 bits.
#if TWITE_LANES == 8
  bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
#elif TWITE_LANES == 16
  const Ints order{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  bytes = _mm512_permutexvar_epi32(as<Register>(order), bytes);
#endif
  return as<Bytes>(bytes);
}

template <int Size, int Index>
TWITE_INLINE void store_piece(uint8_t* to, Bytes bytes, [[maybe_unused]] uint64_t mask) {
  const auto all = as<Register>(bytes);
#if TWITE_LANES == 16
  if constexpr (Size == 64) {
    _mm512_mask_storeu_epi8(to, mask, all);
  } else if constexpr (Size == 32) {
    const __m256i half = Index ? _mm512_extracti64x4_epi64(all, 1) : _mm512_castsi512_si256(all);
    _mm256_mask_storeu_epi8(to, static_cast<__mmask32>(mask), half);
  } else {
    const __m128i part =
        Index ? _mm512_extracti32x4_epi32(all, Index) : _mm512_castsi512_si128(all);
    _mm_mask_storeu_epi8(to, static_cast<__mmask16>(mask), part);
  }
#else
#if TWITE_LANES == 8
  const __m128i part =
      Index * Size >= 16 ? _mm256_extracti128_si256(all, 1) : _mm256_castsi256_si128(all);
#else
  const __m128i part = all;
#endif
  if constexpr (Size == 16) {
    store(to, part);
  } else {
    static_assert(Size == 8);
    store(to, as<__m128d>(part)[Index % 2]);
  }
#endif
}

// Half a vector of bytes, as 16 bits each.
TWITE_INLINE Shorts load_widened(const uint8_t* from) {
#if TWITE_LANES == 4
  return as<Shorts>(_mm_unpacklo_epi8(_mm_cvtsi64_si128(load<int64_t>(from)), Register{}));
#elif TWITE_LANES == 8
  return as<Shorts>(_mm256_cvtepu8_epi16(load<__m128i>(from)));
#else
  return as<Shorts>(_mm512_cvtepu8_epi16(load<__m256i>(from)));
#endif
}

TWITE_INLINE Shorts load_widened(const int8_t* from) {
#if TWITE_LANES == 4
  const Register bytes = _mm_cvtsi64_si128(load<int64_t>(from));
  return as<Shorts>(_mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8));
#elif TWITE_LANES == 8
  return as<Shorts>(_mm256_cvtepi8_epi16(load<__m128i>(from)));
#else
  return as<Shorts>(_mm512_cvtepi8_epi16(load<__m256i>(from)));
#endif
}

struct X86Method : Method {
  // The sum of each vector's lanes.
  TWITE_INLINE static auto totals(const Sums (&sums)[kTermPixels]) {
    const auto fold = [](Sums x, Sums y) TWITE_INLINE_LAMBDA {
      const auto a = as<Register>(x);
      const auto b = as<Register>(y);
      return as<Register>(as<Sums>(TWITE_MM(unpacklo_epi32)(a, b)) +
                          as<Sums>(TWITE_MM(unpackhi_epi32)(a, b)));
    };
    const Register a = fold(sums[0], sums[1]);
    const Register b = fold(sums[2], sums[3]);
    const Sums all =
        as<Sums>(TWITE_MM(unpacklo_epi64)(a, b)) + as<Sums>(TWITE_MM(unpackhi_epi64)(a, b));
#if TWITE_LANES == 4
    return all;
#else
#if TWITE_LANES == 8
    const auto half = all;
#else
    const auto half = __builtin_shufflevector(all, all, 0, 1, 2, 3, 4, 5, 6, 7) +
                      __builtin_shufflevector(all, all, 8, 9, 10, 11, 12, 13, 14, 15);
#endif
    return __builtin_shufflevector(half, half, 0, 1, 2, 3) +
           __builtin_shufflevector(half, half, 4, 5, 6, 7);
#endif
  }
};

}  // namespace twite::cpu::int8_product::TWITE_TIER
