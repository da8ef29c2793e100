// For an architecture that has no tier of its own: vectors of one float.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/inline.h"

#define TWITE_TIER scalar

namespace twite::cpu::scalar {

inline constexpr int kLanes = 1;
inline constexpr int kDotPixels[] = {4, 4, 4, 4};
inline constexpr int kDepthwiseVectors = 1;
inline constexpr int kDepthwisePixels = 7;

struct Vec {
  float v;
};
using Ints = int32_t;

TWITE_INLINE Vec splat(float x) { return {x}; }
TWITE_INLINE Vec load(const float* from) { return {*from}; }
TWITE_INLINE void store(float* to, Vec x) { *to = x.v; }
// A vector of one has no parts, so these two are never reached.
TWITE_INLINE Vec load_part(const float* from, int /*count*/) { return load(from); }
TWITE_INLINE void store_part(float* to, Vec x, int /*count*/) { store(to, x); }

// Nor does it have four lanes, so neither are these.
TWITE_INLINE Vec load_quads(const float* from, size_t /*stride*/) { return load(from); }
TWITE_INLINE Vec zip_low(Vec a, Vec /*b*/) { return a; }
TWITE_INLINE Vec zip_high(Vec /*a*/, Vec b) { return b; }

TWITE_INLINE Vec operator+(Vec a, Vec b) { return {a.v + b.v}; }
TWITE_INLINE Vec operator-(Vec a, Vec b) { return {a.v - b.v}; }
TWITE_INLINE Vec operator*(Vec a, Vec b) { return {a.v * b.v}; }
TWITE_INLINE Vec operator/(Vec a, Vec b) { return {a.v / b.v}; }
TWITE_INLINE Vec fma(Vec a, Vec b, Vec c) { return {a.v * b.v + c.v}; }
TWITE_INLINE Vec reciprocal(Vec x) { return {1 / x.v}; }
TWITE_INLINE Vec sqrt(Vec x) { return {__builtin_sqrtf(x.v)}; }
TWITE_INLINE Vec if_less(Vec a, Vec b, Vec x, Vec y) { return a.v < b.v ? x : y; }
TWITE_INLINE Vec at_least(Vec x, Vec limit) { return if_less(x, limit, limit, x); }
TWITE_INLINE Vec at_most(Vec x, Vec limit) { return if_less(limit, x, limit, x); }
TWITE_INLINE Vec maximum(Vec a, Vec b) { return __builtin_isnan(b.v) ? b : at_least(a, b); }
TWITE_INLINE Vec minimum(Vec a, Vec b) { return __builtin_isnan(b.v) ? b : at_most(a, b); }
TWITE_INLINE Vec to_float(Ints x) { return {static_cast<float>(x)}; }

inline constexpr int kFactors = 1;
using Factors = float;
TWITE_INLINE Factors load_factors(const float* from) { return *from; }
TWITE_INLINE Factors load_factor(const float* from) { return *from; }
template <int Index>
TWITE_INLINE Vec fma_factor(Vec w, Factors factors, Vec sum) {
  return fma(w, {factors}, sum);
}

}  // namespace twite::cpu::scalar
