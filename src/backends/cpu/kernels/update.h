// The optimizers' steps, each in one sweep over the weights.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace twite::cpu::TWITE_TIER {

// Calls body(offset, access, weight, gradient), with the gradient scaled, clamped and penalized.
template <class Body>
TWITE_INLINE void for_weights(const UpdateRule& rule, const float* gradient, const float* weight,
                              size_t count, const Body& body) {
  const Vec scale = splat(rule.scale);
  const Vec limit = splat(rule.limit);
  const Vec penalty = splat(rule.penalty);
  for_vectors(count, [&](size_t i, auto access) TWITE_INLINE_LAMBDA {
    const Vec w = access.get(weight + i);
    body(i, access, w, fma(penalty, w, clamp(access.get(gradient + i) * scale, -limit, limit)));
  });
}

inline void sgd(const UpdateRule& rule, const float* gradient, float* weight, float* first,
                float* /*second*/, size_t count) {
  const Vec rate = splat(-rule.rate);
  const Vec momentum = splat(rule.momentum);
  const bool nesterov = rule.nesterov;
  for_weights(rule, gradient, weight, count,
              [&](size_t i, auto access, Vec w, Vec g) TWITE_INLINE_LAMBDA {
                if (first != nullptr) {
                  const Vec velocity = fma(momentum, access.get(first + i), g);
                  access.put(first + i, velocity);
                  g = nesterov ? fma(momentum, velocity, g) : velocity;
                }
                access.put(weight + i, fma(rate, g, w));
              });
}

inline void adam(const UpdateRule& rule, const float* gradient, float* weight, float* first,
                 float* second, size_t count) {
  const Vec rate = splat(-rule.rate);
  const Vec first_share = splat(rule.first_share);
  const Vec second_share = splat(rule.second_share);
  const Vec decay = splat(rule.decay);
  const Vec correction = splat(rule.correction);
  const Vec epsilon = splat(rule.epsilon);
  for_weights(rule, gradient, weight, count,
              [&](size_t i, auto access, Vec w, Vec g) TWITE_INLINE_LAMBDA {
                Vec m = access.get(first + i);
                Vec v = access.get(second + i);
                m = fma(first_share, g - m, m);
                v = fma(second_share, g * g - v, v);
                access.put(first + i, m);
                access.put(second + i, v);
                access.put(weight + i, fma(rate, m / fma(sqrt(v), correction, epsilon), w * decay));
              });
}

}  // namespace twite::cpu::TWITE_TIER
