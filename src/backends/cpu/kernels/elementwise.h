// The vectorized rows of graph/functions.h.
#pragma once

#include "backends/cpu/kernels/elementary.h"

namespace twite::cpu::TWITE_TIER {

template <class Function>
void map(const float* x, float* y, size_t count, float alpha, float beta) {
  const Vec a = splat(alpha);
  const Vec b = splat(beta);
  for_vectors(count, [&](size_t i, auto access) TWITE_INLINE_LAMBDA {
    access.put(y + i, Function{}(access.get(x + i), a, b));
  });
}

// For a long formula without parameters.
template <class Function>
void map_bundles(const float* x, float* y, size_t count, float /*alpha*/, float /*beta*/) {
  for_groups(count, [&](size_t i, auto access, auto vectors) TWITE_INLINE_LAMBDA {
    if constexpr (decltype(vectors)::kValue == kBundled) {
      store_bundle(y + i, Function{}(load_bundle(x + i)));
    } else {
      access.put(y + i, Function{}(access.get(x + i)));
    }
  });
}

// Fills y with value(offset, access). With narrow vectors, a short formula takes fewer instructions
// than its loop does, so that is unrolled.
template <class Value>
TWITE_INLINE void fill_with(float* y, size_t count, const Value& value) {
  const auto put = [&](size_t i, auto access, auto vectors) TWITE_INLINE_LAMBDA {
    if constexpr (decltype(vectors)::kValue == kBundled) {
      store_bundle(y + i, bundle_of([&](int v) TWITE_INLINE_LAMBDA {
                     return value(i + static_cast<size_t>(v) * kLanes, access);
                   }));
    } else {
      access.put(y + i, value(i, access));
    }
  };
  if constexpr (kLanes == 4) {
    for_groups(count, put);
  } else {
    for_vectors(count,
                [&](size_t i, auto access) TWITE_INLINE_LAMBDA { put(i, access, Count<1>{}); });
  }
}

// For a short formula that networks use much.
template <class Function>
void map_short(const float* x, float* y, size_t count, float alpha, float beta) {
  const Vec a = splat(alpha);
  const Vec b = splat(beta);
  fill_with(y, count, [&](size_t i, auto access) TWITE_INLINE_LAMBDA {
    return Function{}(access.get(x + i), a, b);
  });
}

template <class Function>
void zip(const float* a, const float* b, float* y, size_t count) {
  fill_with(y, count, [&](size_t i, auto access) TWITE_INLINE_LAMBDA {
    return Function{}(access.get(a + i), access.get(b + i));
  });
}

TWITE_INLINE Vec hard_sigmoid(Vec x, Vec alpha, Vec beta) {
  return clamp(fma(alpha, x, beta), zero(), splat(1));
}

#define TWITE_MAP(loop, name, expression)                                                      \
  {                                                                                            \
    struct Function {                                                                          \
      TWITE_INLINE Vec operator()(Vec x, [[maybe_unused]] Vec alpha,                           \
                                  [[maybe_unused]] Vec beta) const {                           \
        return expression;                                                                     \
      }                                                                                        \
    };                                                                                         \
    table.unary[static_cast<int>(UnaryFn::name)] = loop<Function>; /* NOLINT(*-parentheses) */ \
  }

#define TWITE_UNARY(name, expression) TWITE_MAP(map, name, expression)
#define TWITE_SHORT_UNARY(name, expression) TWITE_MAP(map_short, name, expression)

#define TWITE_LONG_UNARY(name, expression)                                         \
  {                                                                                \
    struct Function {                                                              \
      TWITE_INLINE Vec operator()(Vec x) const { return expression; }              \
      TWITE_INLINE Bundle operator()(const Bundle& x) const { return expression; } \
    };                                                                             \
    table.unary[static_cast<int>(UnaryFn::name)] = map_bundles<Function>;          \
  }

#define TWITE_BINARY(name, expression)                                       \
  {                                                                          \
    struct Function {                                                        \
      TWITE_INLINE Vec operator()(Vec a, Vec b) const { return expression; } \
    };                                                                       \
    table.binary[static_cast<int>(BinaryFn::name)] = zip<Function>;          \
  }

constexpr void add_elementwise(Kernels& table) {
  TWITE_UNARY(kIdentity, x)
  TWITE_UNARY(kAbs, abs(x))
  TWITE_UNARY(kNeg, -x)
  TWITE_UNARY(kSign, if_less(zero(), x, splat(1), if_less(x, zero(), splat(-1), x)))
  TWITE_UNARY(kFloor, floor(x))
  TWITE_UNARY(kCeil, -floor(-x))
  TWITE_UNARY(kRound, round(x))
  TWITE_UNARY(kSqrt, sqrt(x))
  TWITE_UNARY(kReciprocal, splat(1) / x)
  TWITE_UNARY(kExp, exp(x))
  TWITE_UNARY(kExpm1, expm1(x))
  TWITE_UNARY(kLog, log(x))
  TWITE_UNARY(kLog1p, log1p(x))
  TWITE_LONG_UNARY(kTanh, tanh(x))
  TWITE_LONG_UNARY(kErf, erf(x))
  TWITE_LONG_UNARY(kSigmoid, sigmoid(x))
  TWITE_UNARY(kSoftplus, at_least(x, zero()) + log1p_near_zero(exp_negative(-abs(x))))
  TWITE_SHORT_UNARY(kClamp, clamp(x, alpha, beta))
  TWITE_SHORT_UNARY(kLeakyRelu, if_less(x, zero(), (alpha * x), x))
  TWITE_UNARY(kElu, if_less(x, zero(), (alpha * expm1_negative(x)), x))
  TWITE_SHORT_UNARY(kHardSigmoid, hard_sigmoid(x, alpha, beta))
  TWITE_SHORT_UNARY(kHardSwish, (x * hard_sigmoid(x, alpha, beta)))
  TWITE_LONG_UNARY(kSilu, (x * sigmoid(x)))
  TWITE_LONG_UNARY(kGelu, gelu(x))
  // (1 + tanh(u)) / 2 is sigmoid(2 u).
  TWITE_LONG_UNARY(kGeluTanh, (x * sigmoid(x * polynomial(x * x, 0.0713548163F, 1.59576912F))))
  TWITE_UNARY(kInside, if_less(alpha, x, if_less(x, beta, splat(1), zero()), zero()))

  TWITE_BINARY(kAdd, a + b)
  TWITE_BINARY(kSub, a - b)
  TWITE_BINARY(kMul, (a * b))
  TWITE_BINARY(kDiv, a / b)
  TWITE_BINARY(kMin, minimum(a, b))
  TWITE_BINARY(kMax, maximum(a, b))
  TWITE_BINARY(kPrelu, if_less(a, zero(), (a * b), a))
  TWITE_BINARY(kGate, if_less(abs(b), splat(__FLT_MIN__), zero(), a))
}

#undef TWITE_MAP
#undef TWITE_UNARY
#undef TWITE_SHORT_UNARY
#undef TWITE_LONG_UNARY
#undef TWITE_BINARY

}  // namespace twite::cpu::TWITE_TIER
