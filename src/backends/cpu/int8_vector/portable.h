// The integer vector layer for any other processor, element by element.
#pragma once

#include "backends/cpu/int8_vector/common.h"

namespace twite::cpu::TWITE_INT8_TIER {

inline constexpr bool kManyRegisters = false;

TWITE_INLINE Ints nearest(Floats x) {
  Ints y{};
  for (size_t i = 0; i < kLanes; ++i) y[i] = static_cast<int32_t>(__builtin_nearbyintf(x[i]));
  return y;
}

TWITE_INLINE Shorts widen_to_shorts(const uint8_t* from) {
  Shorts y{};
  for (size_t i = 0; i < 2 * kLanes; ++i) y[i] = from[i];
  return y;
}
template <class Element>
TWITE_INLINE Four widen(const Element* from) {
  Four y{};
  for (size_t i = 0; i < kBytes; ++i) y.v[i / kLanes][i % kLanes] = from[i];
  return y;
}

TWITE_INLINE Shorts narrow(Ints a, Ints b) {
  Shorts y{};
  for (size_t i = 0; i < 2 * kLanes; ++i) {
    const int32_t x = i < kLanes ? a[i] : b[i - kLanes];
    y[i] = static_cast<int16_t>(lesser<int32_t>(greater<int32_t>(x, INT16_MIN), INT16_MAX));
  }
  return y;
}
TWITE_INLINE Bytes narrow(const Four& x) {
  Bytes y{};
  for (size_t i = 0; i < kBytes; ++i) {
    y[i] = static_cast<uint8_t>(lesser<int32_t>(greater(x.v[i / kLanes][i % kLanes], 0), 255));
  }
  return y;
}

template <int Half>
TWITE_INLINE void store_half(void* to, Bytes x) {
  for (size_t i = 0; i < kBytes / 2; ++i) static_cast<uint8_t*>(to)[i] = x[Half * kBytes / 2 + i];
}

// sums + a * b, for the low or the high half of the shorts.
template <int Half>
TWITE_INLINE Ints multiply_add(Ints sums, Shorts a, Shorts b) {
  for (size_t i = 0; i < kLanes; ++i) sums[i] += a[Half * kLanes + i] * b[Half * kLanes + i];
  return sums;
}

}  // namespace twite::cpu::TWITE_INT8_TIER
