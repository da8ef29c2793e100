// Depthwise arithmetic with one tap of shorts in each multiplication, for strips of eight.
#pragma once

#include "backends/cpu/int8_depthwise/strips.h"

namespace twite::cpu::TWITE_INT8_TIER {

TWITE_INLINE Bytes narrow_strips(Sums first, Sums second) {
  return narrow(Four{{first.low, first.high, second.low, second.high}});
}

struct Singles {
  using Staged = int16_t;
  using Staging = Singles;
  using Term = Shorts;
  using Weights = Shorts;
  static constexpr size_t kGroup = 1;
  static constexpr size_t kParts = 1;

  template <size_t N, bool Signed>
  TWITE_INLINE static void stage(const uint8_t* from, int16_t* to, int32_t zero_point) {
    using Int8s = int8_t __attribute__((vector_size(8)));
    const Shorts wide =
        Signed ? __builtin_convertvector(load<Int8s>(from), Shorts) : widen_to_shorts(from);
    store(to, wide - static_cast<int16_t>(zero_point));
  }

  TWITE_INLINE static Term term(const int16_t* at, const size_t* taps) {
    return load<Shorts>(at + taps[0]);
  }
  TWITE_INLINE static Weights weights(const std::byte* from) { return load<Shorts>(from); }
  TWITE_INLINE static Sums add(Sums sums, Term x, Weights weights) {
    return {multiply_add<0>(sums.low, x, weights), multiply_add<1>(sums.high, x, weights)};
  }
  TWITE_INLINE static Bytes narrow(Sums first, Sums second) { return narrow_strips(first, second); }
};

}  // namespace twite::cpu::TWITE_INT8_TIER
