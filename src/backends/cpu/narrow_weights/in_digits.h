// A row times narrow weights, with products of bytes and the precision of float32.
//
// The values of a segment share the exponent of their largest, and become integers of 23 bits. Each
// is written as three signed bytes, its digits in base 256, which meet the weights one by one. The
// sums are exact, so the only new error is that rounding: at most 2^-22 of the segment's largest
// value, which is about what adding up floats loses. An infinity counts as a NaN.
//
// A tier supplies `Bytes`. No other tier may use that type, or the linker would merge their code.
//
//   Sum, widen(sum)                     a vector's sums so far, and the same as Ints
//   Digits, load_digits(from)           the digits of four values
//   add<Digit>(sum, weights, digits)    adds the products of each lane's bytes and one digit of
//   each kRunSteps                           how many steps a Sum can hold kTogether how many
//   vectors there are registers for kSigned                             whether `add` takes the
//   weights' bytes as signed kMostRows                           as in NarrowRowKernel
#pragma once

#include "backends/cpu/narrow_weights/panel.h"

namespace twite::cpu::TWITE_TIER::narrow {

using Bytes16 = uint8_t __attribute__((vector_size(16)));

// As four rows of four.
TWITE_INLINE Bytes16 transposed(Bytes16 bytes) {
#if defined(__arm__)
  // Given a shuffle, Clang moves each byte through a general register here.
  const auto halves = __builtin_bit_cast(uint8x8x2_t, bytes);
  return __builtin_bit_cast(Bytes16, vcombine_u8(vtbl2_u8(halves, vcreate_u8(0x0D0905010C080400)),
                                                 vtbl2_u8(halves, vcreate_u8(0x0F0B07030E0A0602))));
#else
  return __builtin_shufflevector(bytes, bytes, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11,
                                 15);
#endif
}

// Each four values become their four low digits, the middle ones, the high ones, and four unused
// bytes.
template <class Bytes>
void prepare_digits(const NarrowSegments& segments, const float* x, const NarrowRow& row) {
  using Floats4 = float __attribute__((vector_size(16)));
  using Ints4 = int32_t __attribute__((vector_size(16)));
  using Words4 = uint32_t __attribute__((vector_size(16)));
  constexpr int kFraction = 23;  // The bits of a float's.
  constexpr int32_t kBias = 127;
  // Adding this to a value of at most 2^22 rounds it, and leaves the integer in the low bits.
  constexpr float kRounder = 0x1.8p23F;
  const size_t padded = segments.steps * kNarrowStep;
  float* to = row.values;

  for (size_t s = 0; s != segments.count; ++s, to += padded) {
    const float* from = padded_segment(segments, s, x, to);
    // Magnitudes compare as their bits do. With any less than this, the unit would be subnormal.
    Ints4 most = Ints4{} + (kFraction << kFraction);
    for (size_t k = 0; k != padded; k += 4) {
      const Ints4 magnitudes = load_as<Ints4>(from + k) & INT32_MAX;
      most = magnitudes > most ? magnitudes : most;
    }
    int32_t largest = most[0];
    TWITE_UNROLL
    for (int i = 1; i < 4; ++i) largest = most[i] > largest ? most[i] : largest;
    const int32_t exponent = (largest >> kFraction) - 21;
    const auto unit = __builtin_bit_cast(float, exponent << kFraction);
    const auto inverse = __builtin_bit_cast(float, (2 * kBias - exponent) << kFraction);

    Words4 sums{};
    for (size_t k = 0; k != padded; k += 4) {
      const Words4 values =
          __builtin_bit_cast(Words4, load_as<Floats4>(from + k) * inverse + kRounder) -
          __builtin_bit_cast(uint32_t, kRounder);
      sums += values;
      // A byte of 128 or more counts as negative, and so carries into the next.
      const Bytes16 digits = transposed(__builtin_bit_cast(Bytes16, (values + 0x8080) ^ 0x8080));
      __builtin_memcpy(to + k, &digits, sizeof(digits));
    }
    const bool finite = largest < __builtin_bit_cast(int32_t, kInfinity);
    const auto sum = static_cast<int32_t>(sums[0] + sums[1] + sums[2] + sums[3]);
    row.segments[s] = {finite ? unit : __builtin_nanf(""), static_cast<float>(sum)};
  }
}

template <class Bytes, int Bits>
struct InDigits {
  static constexpr int kBits = Bits;
  static constexpr int kOffset = Bits == 8 && Bytes::kSigned ? 128 : 0;
  static constexpr int kMostRows = Bytes::kMostRows;
  static constexpr int kTogether = Bytes::kTogether;
  static constexpr auto prepare = prepare_digits<Bytes>;
  using Sums = typename Bytes::Sum[kTogether][3];

  // The two low digits' sums are joined as integers.
  static_assert(int64_t{kLongestSegment} * 255 * 128 * 257 <= INT32_MAX);

  template <int Digit>
  TWITE_INLINE static void add_digit(Sums& parts, const Words* weights,
                                     typename Bytes::Digits digits) {
    TWITE_UNROLL
    for (int v = 0; v < kTogether; ++v) {
      parts[v][Digit] = Bytes::template add<Digit>(parts[v][Digit], weights[v], digits);
    }
    if constexpr (Digit < 2) add_digit<Digit + 1>(parts, weights, digits);
  }

  TWITE_INLINE static void add_run(Vec* sums, const uint32_t* words, const float* x, size_t steps) {
    Sums parts;
    TWITE_UNROLL
    for (auto& vector : parts) vector[0] = vector[1] = vector[2] = typename Bytes::Sum{};
    const float* const end = x + steps * kNarrowStep;
    do {
      fetch_ahead<kStepWords<Bits>>(words);
      TWITE_UNROLL
      for (int k = 0; k < kNarrowStep; k += 4) {
        Words weights[kTogether];
        TWITE_UNROLL
        for (int v = 0; v < kTogether; ++v) {
          const auto all = load_as<Words>(words + word_of<Bits>(k) + v * kLanes);
          weights[v] = Bits == 4 ? all >> k & 0x0F0F0F0FU : all ^ kOffset * 0x01010101U;
        }
        add_digit<0>(parts, weights, Bytes::load_digits(x + k));
      }
      x += kNarrowStep;
      words += kStepWords<Bits>;
    } while (x != end);
    TWITE_UNROLL
    for (int v = 0; v < kTogether; ++v) {
      const Ints low = Bytes::widen(parts[v][0]) + Bytes::widen(parts[v][1]) * 256;
      sums[v] = fma(to_float(Bytes::widen(parts[v][2])), splat(65536), sums[v]) + to_float(low);
    }
  }

  TWITE_INLINE static void add(Vec* sums, const uint32_t* words, const float* x, size_t steps) {
    do {
      const size_t run = lesser(steps, Bytes::kRunSteps);
      TWITE_UNROLL
      for (int v = 0; v < kVectors; v += kTogether) {
        add_run(sums + v, words + v * kLanes, x, run);
      }
      x += run * kNarrowStep;
      words += run * kStepWords<Bits>;
      steps -= run;
    } while (steps != 0);
  }
};

// For the Bytes that broadcast digits from memory, which costs only a load.
struct BroadcastDigits {
  using Digits = const float*;
  TWITE_INLINE static Digits load_digits(const float* from) { return from; }
};

}  // namespace twite::cpu::TWITE_TIER::narrow
