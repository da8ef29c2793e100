// The products of bytes that in_digits.h asks for, at the width of AVX2 or of AVX-512.
#pragma once

#include "backends/cpu/narrow_weights/in_digits.h"

namespace twite::cpu::TWITE_TIER::narrow {

struct UnsignedBytes : BroadcastDigits {
  static constexpr int kTogether = kVectors;
  static constexpr bool kSigned = false;

  TWITE_INLINE static Ints broadcast(const float* digits) {
    return Ints{} + load_as<int32_t>(digits);
  }
};

// Sums of 16 bits, which hold sixteen products of 15 and -128. Whole bytes would saturate.
struct Pairs : UnsignedBytes {
  using Sum = int16_t __attribute__((vector_size(sizeof(Vec))));
  static constexpr size_t kRunSteps = 4;
  static constexpr int kMostRows = 5;

#if defined(__AVX512F__)
  using Register = __m512i;
  TWITE_INLINE static Register multiply(Register w, Register x) {
    return _mm512_maddubs_epi16(w, x);
  }
  TWITE_INLINE static Register join(Register x) {
    return _mm512_madd_epi16(x, _mm512_set1_epi16(1));
  }
#else
  using Register = __m256i;
  TWITE_INLINE static Register multiply(Register w, Register x) {
    return _mm256_maddubs_epi16(w, x);
  }
  TWITE_INLINE static Register join(Register x) {
    return _mm256_madd_epi16(x, _mm256_set1_epi16(1));
  }
#endif

  template <int Digit>
  TWITE_INLINE static Sum add(Sum sum, Words weights, Digits digits) {
    const auto x = __builtin_bit_cast(Register, broadcast(digits + Digit));
    return sum + __builtin_bit_cast(Sum, multiply(__builtin_bit_cast(Register, weights), x));
  }
  TWITE_INLINE static Ints widen(Sum sum) {
    return __builtin_bit_cast(Ints, join(__builtin_bit_cast(Register, sum)));
  }
};

// Only for the VNNI tiers.
struct Quads : UnsignedBytes {
  using Sum = Ints;
  static constexpr size_t kRunSteps = kLongestSegment / kNarrowStep;
  static constexpr int kMostRows = 6;

  // With the intrinsic, GCC copies each sum to another register in every step, and spills.
  template <int Digit>
  TWITE_INLINE static Sum add(Sum sum, Words weights, Digits digits) {
    const Ints x = broadcast(digits + Digit);
#if defined(__AVX512F__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(x));
#else
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(weights), "x"(x));
#endif
    return sum;
  }
  TWITE_INLINE static Ints widen(Sum sum) { return sum; }
};

}  // namespace twite::cpu::TWITE_TIER::narrow
