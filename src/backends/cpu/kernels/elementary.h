// Elementary functions on vectors, within a few ulp, with IEEE's answers for NaN and infinities.
// The polynomials are minimax fits over the reduced ranges that their comments give. A `V` is a
// Vec or a Bundle, and both give the same bits.
#pragma once

#include "backends/cpu/kernels/bundle.h"

namespace twite::cpu::TWITE_TIER {

// The highest power's coefficient comes first.
template <class V, class... Rest>
TWITE_INLINE V polynomial(V x, float highest, Rest... rest) {
  V sum = splat(highest);
  ((sum = fma(sum, x, splat(rest))), ...);
  return sum;
}

// Adding this rounds to an integer, and leaves that plus 127 in the low bits.
inline constexpr float kRounder = 0x1.8p23F + 127;
inline constexpr float kLog2OfE = 1.44269504F;

// x = n ln 2 + r, with |r| <= ln 2 / 2.
template <class V>
struct Reduced {
  V rounded;  // n + kRounder
  V expm1_r;
};

template <class V>
TWITE_INLINE Reduced<V> reduce_for_exp(V x) {
  const V rounded = fma(x, splat(kLog2OfE), splat(kRounder));
  const V n = rounded - splat(kRounder);
  // ln 2 in two parts, of which the first times n is exact.
  const V r = fma(n, splat(2.12194440e-4F), fma(n, splat(-0.693359375F), x));
  const V tail =
      polynomial(r, 0.00139475882F, 0.00836724221F, 0.0416662667F, 0.166665381F, 0.500000007F);
  return {rounded, fma(tail, r * r, r)};
}

// For n from -126 to 127.
TWITE_INLINE Vec power_of_two(Ints n) { return from_bits(((n + 127) & 0xFF) << 23); }

TWITE_INLINE Vec exp(Vec x) {
  const Reduced<Vec> reduced = reduce_for_exp(clamp(x, splat(-104), splat(89)));
  // The mask changes nothing but a NaN's bits, which must not overflow later.
  const Ints n = (bits(reduced.rounded) & 0x7FFFFF) - (0x400000 + 127);
  // Two factors reach the subnormals and infinity, which one cannot.
  const Ints half = n >> 1;
  const Vec first = power_of_two(half);
  return fma(reduced.expm1_r, first, first) * power_of_two(n - half);
}

// For x <= 0. Results that would be subnormal are 0.
template <class V>
TWITE_INLINE V exp_negative(V x) {
  const Reduced<V> reduced = reduce_for_exp(at_least(x, splat(-88)));
  const V scale = power_of_low_bits(reduced.rounded);
  return fma(reduced.expm1_r, scale, scale);
}

// exp(x) - 1, for x <= 0.
template <class V>
TWITE_INLINE V expm1_negative(V x) {
  const Reduced<V> reduced = reduce_for_exp(at_least(x, splat(-30)));
  const V scale = power_of_low_bits(reduced.rounded);
  return fma(reduced.expm1_r, scale, scale - splat(1));
}

// 2^x, for x <= 0. The polynomial is for what is left of x, from -1/2 to 1/2.
template <class V>
TWITE_INLINE V exp2_negative(V x) {
  x = at_least(x, splat(-127));
  const V rounded = x + splat(kRounder);
  return polynomial(x - (rounded - splat(kRounder)), 0.00132647426F, 0.00967151802F, 0.0555073376F,
                    0.24022242F, 0.693146978F, 1.0F) *
         power_of_low_bits(rounded);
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

template <class V>
TWITE_INLINE V sigmoid(V x) {
  const V e = exp_negative(-abs(x));
  return if_less(x, zero(), e, splat(1)) * reciprocal(e + splat(1));
}

template <class V>
TWITE_INLINE V tanh(V x) {
  const V e = expm1_negative(abs(x) * splat(-2));
  return with_sign(e * reciprocal(e + splat(2)), x);
}

// The polynomial is log(erfc(z)) / z, up to where erfc is below float32's precision.
template <class V>
TWITE_INLINE V erf(V x) {
  const V z = at_most(abs(x), splat(4.2F));
  const V slope =
      polynomial(z, 4.55921514e-06F, -7.28789686e-05F, 0.000466045137F, -0.00135685895F,
                 -0.000144964685F, 0.0193086781F, -0.102814851F, -0.636616202F, -1.12837921F);
  return with_sign(expm1_negative(z * slope), x);
}

// max(x, 0) + z p(z), where z is -|x| and p the normal distribution function. The polynomial is
// log2(p) from -6 to 0, and goes on falling below that.
template <class V>
TWITE_INLINE V gelu(V x) {
  const V z = -abs(at_most(x, splat(__FLT_MAX__)));
  const V exponent =
      polynomial(z, -2.00982108e-06F, -3.01186874e-05F, -0.000145465917F, 0.000226407945F,
                 0.00716717248F, 0.0525576289F, -0.459191814F, 1.1511066F, -1.0F);
  return fma(z, exp2_negative(exponent), at_least(x, zero()));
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
