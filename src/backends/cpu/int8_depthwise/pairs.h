// Depthwise arithmetic on x86: two taps of shorts in each multiplication. Bytes would need half as
// many with VNNI, but twice the shuffles, and could not hold a weight less its zero point.
#pragma once

// clang-format off
#include "backends/cpu/int8_vector/x86.h"
#include "backends/cpu/int8_depthwise/strips.h"
// clang-format on

namespace twite::cpu::TWITE_INT8_TIER {

struct Pairs {
  using Staged = int16_t;
  using Staging = Pairs;
  struct Term {
    Raw low;
    Raw high;
  };
  using Weights = Term;
  static constexpr size_t kGroup = 2;
  static constexpr size_t kParts = 1;

  template <size_t N, bool Signed>
  TWITE_INLINE static void stage(const uint8_t* from, int16_t* to, int32_t zero_point) {
    const auto zero = static_cast<int16_t>(zero_point);
    if constexpr (N == 8) {
      const __m128i x = _mm_loadu_si64(from);
      const __m128i wide = Signed ? _mm_srai_epi16(_mm_unpacklo_epi8(x, x), 8)
                                  : _mm_unpacklo_epi8(x, _mm_setzero_si128());
      store(to, _mm_sub_epi16(wide, _mm_set1_epi16(zero)));
#if TWITE_INT8_BYTES >= 32
    } else if constexpr (N == 16) {
      const auto x = load<__m128i>(from);
      const __m256i wide = Signed ? _mm256_cvtepi8_epi16(x) : _mm256_cvtepu8_epi16(x);
      store(to, _mm256_sub_epi16(wide, _mm256_set1_epi16(zero)));
#endif
#if TWITE_INT8_BYTES == 64
    } else {
      const auto x = load<__m256i>(from);
      store(to, as<Shorts>(Signed ? _mm512_cvtepi8_epi16(x) : _mm512_cvtepu8_epi16(x)) - zero);
#endif
    }
  }

  TWITE_INLINE static Term term(const int16_t* at, const size_t* taps) {
    return pair(at + taps[0], at + taps[1]);
  }
  TWITE_INLINE static Term pair(const int16_t* first, const int16_t* second) {
    Raw a = load<Raw>(first);
    Raw b = load<Raw>(second);
    __asm__("" : "+v"(a), "+v"(b));  // Or each shuffle loads them again.
    return {TWITE_MM(unpacklo_epi16)(a, b), TWITE_MM(unpackhi_epi16)(a, b)};
  }

  TWITE_INLINE static Weights weights(const std::byte* from) {
    return {load<Raw>(from), load<Raw>(from + kBytes)};
  }

  // Left to itself, GCC makes many products before it adds any, and spills them.
  TWITE_INLINE static Ints add(Ints sums, Raw x, Raw weights) {
#if !defined(TWITE_INT8_VNNI)
    sums += as<Ints>(TWITE_MM(madd_epi16)(x, weights));
#elif TWITE_INT8_BYTES == 32
    sums = as<Ints>(_mm256_dpwssd_avx_epi32(as<Raw>(sums), x, weights));
#else
    sums = as<Ints>(_mm512_dpwssd_epi32(as<Raw>(sums), x, weights));
#endif
    __asm__("" : "+v"(sums));
    return sums;
  }
  TWITE_INLINE static Sums add(Sums sums, Term x, Weights weights) {
    return {add(sums.low, x.low, weights.low), add(sums.high, x.high, weights.high)};
  }

  // The first pack undoes the order that `term` made.
  TWITE_INLINE static Bytes narrow(Sums first, Sums second) {
    return as<Bytes>(after_one_pack(pack(first.low, first.high, second.low, second.high)));
  }
};

}  // namespace twite::cpu::TWITE_INT8_TIER
