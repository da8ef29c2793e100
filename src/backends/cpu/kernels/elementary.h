// Elementary functions on vectors, within a few ulp, with IEEE's answers for NaN and infinities.
// The polynomials are minimax fits over the reduced ranges that their comments give.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace twite::cpu::TWITE_TIER {

// The highest power's coefficient comes first.
template <class... Rest>
TWITE_INLINE Vec polynomial(Vec x, float highest, Rest... rest) {
  Vec sum = splat(highest);
  ((sum = fma(sum, x, splat(rest))), ...);
  return sum;
}

// x = n ln 2 + r, with |r| <= ln 2 / 2.
struct Reduced {
  Ints n;
  Vec expm1_r;
};

TWITE_INLINE Reduced reduce_for_exp(Vec x) {
  // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits.
  const Vec rounder = splat(12582912.0F);
  const Vec shifted = fma(x, splat(1.44269504F), rounder);
  const Vec n = shifted - rounder;
  // ln 2 in two parts, of which the first times n is exact.
  const Vec r = fma(n, splat(2.12194440e-4F), fma(n, splat(-0.693359375F), x));
  const Vec tail =
      polynomial(r, 0.00139475882F, 0.00836724221F, 0.0416662667F, 0.166665381F, 0.500000007F);
  // The mask changes nothing but a NaN's bits, which must not overflow later.
  return {(bits(shifted) & 0x7FFFFF) - 0x400000, fma(tail, r * r, r)};
}

// For n from -126 to 127.
TWITE_INLINE Vec power_of_two(Ints n) { return from_bits(((n + 127) & 0xFF) << 23); }

TWITE_INLINE Vec exp(Vec x) {
  const Reduced reduced = reduce_for_exp(clamp(x, splat(-104), splat(89)));
  // Two factors reach the subnormals and infinity, which one cannot.
  const Ints half = reduced.n >> 1;
  const Vec first = power_of_two(half);
  return fma(reduced.expm1_r, first, first) * power_of_two(reduced.n - half);
}

// For x <= 0. Results that would be subnormal are 0.
TWITE_INLINE Vec exp_negative(Vec x) {
  const Reduced reduced = reduce_for_exp(at_least(x, splat(-88)));
  const Vec scale = power_of_two(reduced.n);
  return fma(reduced.expm1_r, scale, scale);
}

// exp(x) - 1, for x <= 0.
TWITE_INLINE Vec expm1_negative(Vec x) {
  const Reduced reduced = reduce_for_exp(at_least(x, splat(-30)));
  const Vec scale = power_of_two(reduced.n);
  return fma(reduced.expm1_r, scale, scale - splat(1));
}

// log(1 + x) = 2 atanh(t / 2) by its series, for x from -1/2 to 1. Half of a tiny x would be
// flushed to zero, which t is not.
TWITE_INLINE Vec log1p_near_zero(Vec x) {
  const Vec t = x * reciprocal(fma(x, splat(0.5F), splat(1)));
  return t * polynomial(t * t, 1.0F / 53248, 1.0F / 11264, 1.0F / 2304, 1.0F / 448, 1.0F / 80,
                        1.0F / 12, 1.0F);
}

TWITE_INLINE Vec log(Vec x) {
  const Vec least_normal = splat(1.17549435e-38F);
  const Vec normal = if_less(x, least_normal, abs(x) * splat(16777216.0F), abs(x));
  // x = 2^n m, with m from sqrt(1/2) to sqrt(2).
  const Ints above = bits(normal) - 0x3F3504F3;
  const Vec m = from_bits((above & 0x7FFFFF) + 0x3F3504F3);
  const Vec n = to_float(above >> 23) - if_less(x, least_normal, splat(24), zero());
  const Vec result = fma(n, splat(0.693147181F), log1p_near_zero(m - splat(1)));
  const Vec special = if_less(x, zero(), splat(__builtin_nanf("")), splat(-kInfinity));
  return if_less(x, splat(kInfinity), if_less(zero(), x, result, special), x);
}

// For positive x, exp(x) - 1 is (1 - exp(-x)) exp(x), in which nothing cancels.
TWITE_INLINE Vec expm1(Vec x) {
  return with_sign(expm1_negative(-abs(x)) * exp(at_least(x, zero())), x);
}

TWITE_INLINE Vec log1p(Vec x) {
  return if_less(abs(x), splat(0.5F), log1p_near_zero(x), log(x + splat(1)));
}

TWITE_INLINE Vec sigmoid(Vec x) {
  const Vec e = exp_negative(-abs(x));
  return if_less(x, zero(), e, splat(1)) * reciprocal(e + splat(1));
}

TWITE_INLINE Vec tanh(Vec x) {
  const Vec e = expm1_negative(abs(x) * splat(-2));
  return with_sign(e * reciprocal(e + splat(2)), x);
}

// Beyond this, erfc is below float32's precision.
inline constexpr float kErfLimit = 4.2F;

// log(erfc(x)), for x from 0 to kErfLimit.
TWITE_INLINE Vec log_erfc(Vec x) {
  return x * polynomial(x, 4.55921514e-06F, -7.28789686e-05F, 0.000466045137F, -0.00135685895F,
                        -0.000144964685F, 0.0193086781F, -0.102814851F, -0.636616202F,
                        -1.12837921F);
}

TWITE_INLINE Vec erf(Vec x) {
  return with_sign(expm1_negative(log_erfc(at_most(abs(x), splat(kErfLimit)))), x);
}

TWITE_INLINE Vec gelu(Vec x) {
  const Vec z = abs(x) * splat(0.707106781F);
  const Vec limit = splat(kErfLimit);
  const Vec tail = if_less(z, limit, exp_negative(log_erfc(z)) * splat(0.5F), zero());
  return x * if_less(x, zero(), tail, splat(1) - tail);
}

// To the nearest integer, with ties to even. From 2^23 on, every float is one already.
TWITE_INLINE Vec round(Vec x) {
  const Vec limit = splat(8388608.0F);
  return if_less(abs(x), limit, with_sign(abs(x) + limit - limit, x), x);
}

TWITE_INLINE Vec floor(Vec x) {
  const Vec nearest = round(x);
  return if_less(x, nearest, nearest - splat(1), nearest);
}

}  // namespace twite::cpu::TWITE_TIER
