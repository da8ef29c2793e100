// Several vectors that go through each operation together. A long formula on one vector is a chain
// in which every step waits for the one before, and no core looks far enough ahead to fill the
// gaps.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace twite::cpu::TWITE_TIER {

inline constexpr int kBundled = 4;

struct Bundle {
  Bundle() = default;
  // Implicit, so that a formula has the same constants for a Vec and for a Bundle.
  TWITE_INLINE Bundle(Vec x) : v{x, x, x, x} {}  // NOLINT(*-explicit-*)

  Vec v[kBundled];
};

// The bundle of make(0), make(1) and so on.
template <class Make>
TWITE_INLINE Bundle bundle_of(const Make& make) {
  Bundle all;
  TWITE_UNROLL
  for (int i = 0; i < kBundled; ++i) all.v[i] = make(i);
  return all;
}

TWITE_INLINE Bundle load_bundle(const float* from, size_t stride = kLanes) {
  return bundle_of([&](int i) TWITE_INLINE_LAMBDA { return load(from + i * stride); });
}

TWITE_INLINE void store_bundle(float* to, const Bundle& x, size_t stride = kLanes) {
  TWITE_UNROLL
  for (int i = 0; i < kBundled; ++i) store(to + i * stride, x.v[i]);
}

// 2^n, from a float whose lowest nine bits are n + 127. That is 0 for an n of -127.
TWITE_INLINE Vec power_of_low_bits(Vec x) { return from_bits(bits(x) << 23); }

#define TWITE_EACH(expression) \
  return bundle_of([&](int i) TWITE_INLINE_LAMBDA { return expression; })

TWITE_INLINE Bundle operator-(const Bundle& x) { TWITE_EACH(-x.v[i]); }
TWITE_INLINE Bundle abs(const Bundle& x) { TWITE_EACH(abs(x.v[i])); }
TWITE_INLINE Bundle reciprocal(const Bundle& x) { TWITE_EACH(reciprocal(x.v[i])); }
TWITE_INLINE Bundle power_of_low_bits(const Bundle& x) { TWITE_EACH(power_of_low_bits(x.v[i])); }
TWITE_INLINE Bundle operator+(const Bundle& a, const Bundle& b) { TWITE_EACH(a.v[i] + b.v[i]); }
TWITE_INLINE Bundle operator-(const Bundle& a, const Bundle& b) { TWITE_EACH(a.v[i] - b.v[i]); }
TWITE_INLINE Bundle operator*(const Bundle& a, const Bundle& b) { TWITE_EACH(a.v[i] * b.v[i]); }
TWITE_INLINE Bundle at_least(const Bundle& x, Vec limit) { TWITE_EACH(at_least(x.v[i], limit)); }
TWITE_INLINE Bundle at_most(const Bundle& x, Vec limit) { TWITE_EACH(at_most(x.v[i], limit)); }
TWITE_INLINE Bundle with_sign(const Bundle& magnitude, const Bundle& sign) {
  TWITE_EACH(with_sign(magnitude.v[i], sign.v[i]));
}
TWITE_INLINE Bundle fma(const Bundle& a, const Bundle& b, const Bundle& c) {
  TWITE_EACH(fma(a.v[i], b.v[i], c.v[i]));
}
TWITE_INLINE Bundle if_less(const Bundle& a, const Bundle& b, const Bundle& x, const Bundle& y) {
  TWITE_EACH(if_less(a.v[i], b.v[i], x.v[i], y.v[i]));
}

#undef TWITE_EACH

}  // namespace twite::cpu::TWITE_TIER
