// Winograd's three transforms, on vectors of channels. Each goes down the columns of a patch, and
// then along its rows.
//
// They evaluate and interpolate polynomials at 0, +-kNear, +-kFar and infinity. These points have a
// third of the rounding error of the usual 1 and 2, and their powers are exact in float32.
#pragma once

#include "backends/cpu/kernels/vector.h"
#include "backends/cpu/winograd/kernels.h"

namespace twite::cpu::TWITE_TIER {

inline constexpr float kNear = 0.625F;
inline constexpr float kFar = 1.5F;
inline constexpr float kNear2 = kNear * kNear;
inline constexpr float kFar2 = kFar * kFar;

// Here and below, `get(i)` gives element i of a line, and `put(i, x)` takes one of its transform.
template <class Get, class Put>
TWITE_INLINE void weights_to_terms(const Get& get, const Put& put) {
  const Vec g0 = get(0);
  const Vec g1 = get(1);
  const Vec g2 = get(2);
  const auto pair = [&](int term, float point, float other) TWITE_INLINE_LAMBDA {
    const float square = point * point;
    const Vec scale = splat(1 / (2 * square * (square - other * other)));
    const Vec even = fma(g2, splat(square), g0);
    put(term, fma(g1, splat(point), even) * scale);
    put(term + 1, fma(g1, splat(-point), even) * scale);
  };
  put(0, g0 * splat(1 / (kNear2 * kFar2)));
  pair(1, kNear, kFar);
  pair(3, kFar, kNear);
  put(5, g2);
}

template <class Get, class Put>
TWITE_INLINE void inputs_to_terms(const Get& get, const Put& put) {
  const Vec d1 = get(1);
  const Vec d2 = get(2);
  const Vec d3 = get(3);
  const Vec d4 = get(4);
  const auto pair = [&](int term, float point, float other) TWITE_INLINE_LAMBDA {
    const Vec even = fma(d2, splat(-other * other), d4);
    const Vec odd = fma(d1, splat(-other * other), d3);
    put(term, fma(odd, splat(point), even));
    put(term + 1, fma(odd, splat(-point), even));
  };
  const Vec product = splat(kNear2 * kFar2);
  const Vec sum = splat(-kNear2 - kFar2);
  put(0, fma(get(0), product, fma(d2, sum, d4)));
  pair(1, kNear, kFar);
  pair(3, kFar, kNear);
  put(5, fma(d1, product, fma(d3, sum, get(5))));
}

template <class Get, class Put>
TWITE_INLINE void terms_to_results(const Get& get, const Put& put) {
  const Vec near_even = get(1) + get(2);
  const Vec near_odd = get(1) - get(2);
  const Vec far_even = get(3) + get(4);
  const Vec far_odd = get(3) - get(4);
  put(0, get(0) + near_even + far_even);
  put(1, fma(near_odd, splat(kNear), far_odd * splat(kFar)));
  put(2, fma(near_even, splat(kNear2), far_even * splat(kFar2)));
  put(3, fma(near_odd, splat(kNear2 * kNear), fma(far_odd, splat(kFar2 * kFar), get(5))));
}

// These loops stay loops, which keeps the code small.
#define TWITE_KEEP_LOOP _Pragma("GCC unroll 1")

inline void transform_weights(const float* panel, size_t channels, size_t depth, size_t width,
                              float* terms) {
  constexpr int kTaps = 3;
  const size_t term = depth * width;
  for (size_t at = 0; at != term; at += kLanes) {
    const size_t k = at / width;
    Vec half[kPatchInputs][kTaps];
    TWITE_KEEP_LOOP
    for (int x = 0; x < kTaps; ++x) {
      weights_to_terms(
          [&](int y) TWITE_INLINE_LAMBDA {
            if (k >= channels) return zero();
            return load(panel + ((k * kTaps + y) * kTaps + x) * width + at % width);
          },
          [&](int y, Vec value) TWITE_INLINE_LAMBDA { half[y][x] = value; });
    }
    TWITE_KEEP_LOOP
    for (int y = 0; y < kPatchInputs; ++y) {
      float* to = terms + term * kPatchInputs * y + at;
      weights_to_terms([&](int x) TWITE_INLINE_LAMBDA { return half[y][x]; },
                       [&](int x, Vec value) TWITE_INLINE_LAMBDA { store(to + x * term, value); });
    }
  }
}

inline bool transform_patch(const PatchSource& source, size_t channels, size_t depth,
                            float* terms) {
  const PatchSource patch = source;  // The stores cannot change a copy.
  Vec half[kPatchInputs][kPatchInputs];
  TWITE_KEEP_LOOP
  for (int x = 0; x < kPatchInputs; ++x) {
    if (x >= patch.first && x < patch.end) continue;
    TWITE_UNROLL
    for (auto& row : half) row[x] = zero();
  }
  Vec probe = zero();
  for_vectors(channels, [&](size_t channel, auto access) TWITE_INLINE_LAMBDA {
    size_t at = channel;
    TWITE_KEEP_LOOP
    for (int x = patch.first; x < patch.end; ++x, at += channels) {
      inputs_to_terms([&](int y) TWITE_INLINE_LAMBDA { return access.get(patch.rows[y] + at); },
                      [&](int y, Vec value) TWITE_INLINE_LAMBDA { half[y][x] = value; });
    }
    float* to = terms + channel;
    TWITE_KEEP_LOOP
    for (int y = 0; y < kPatchInputs; ++y, to += kPatchInputs * depth) {
      Vec line[kPatchInputs];
      inputs_to_terms([&](int x) TWITE_INLINE_LAMBDA { return half[y][x]; },
                      [&](int x, Vec value) TWITE_INLINE_LAMBDA {
                        line[x] = value;
                        store(to + x * depth, value);
                      });
      // The first term has the line's even elements in it, and the last has the odd ones.
      probe = probe + (line[0] + line[kPatchInputs - 1]);
    }
  });
  // Zero times a finite number has no bit set but its sign.
  const Vec spoiled = abs(probe * zero());
  int32_t lanes[kLanes];
  __builtin_memcpy(lanes, &spoiled, sizeof(lanes));
  int32_t any = 0;
  for (const int32_t lane : lanes) any |= lane;
  return any == 0;
}

inline void finish_patches(const float* sums, size_t width, size_t channels,
                           const PatchTarget* targets, size_t patches, size_t row,
                           const Finish& finish) {
  const Vec low = splat(finish.has_low ? finish.low : -kInfinity);
  const Vec high = splat(finish.has_high ? finish.high : kInfinity);
  const float* const residual = finish.residual;
  float* const out = finish.out;
  const size_t stride = finish.stride;
  for (size_t p = 0; p != patches; ++p, sums += kPatchTerms * width) {
    const PatchTarget target = targets[p];
    for_vectors(channels, [&](size_t channel, auto access) TWITE_INLINE_LAMBDA {
      Vec half[kPatchOutputs][kPatchInputs];
      const float* from = sums + channel;
      TWITE_KEEP_LOOP
      for (int x = 0; x < kPatchInputs; ++x, from += width) {
        terms_to_results([&](int y)
                             TWITE_INLINE_LAMBDA { return load(from + width * kPatchInputs * y); },
                         [&](int y, Vec value) TWITE_INLINE_LAMBDA { half[y][x] = value; });
      }
      const Vec bias = finish.bias != nullptr ? access.get(finish.bias + channel) : zero();
      size_t at = target.offset + channel;
      TWITE_KEEP_LOOP
      for (int y = 0; y < target.rows; ++y, at += row) {
        terms_to_results([&](int x) TWITE_INLINE_LAMBDA { return half[y][x]; },
                         [&](int x, Vec value) TWITE_INLINE_LAMBDA {
                           if (x >= target.columns) return;
                           const size_t pixel = at + x * stride;
                           value = value + bias;
                           if (residual != nullptr) value = value + access.get(residual + pixel);
                           access.put(out + pixel, clamp(value, low, high));
                         });
      }
    });
  }
}

}  // namespace twite::cpu::TWITE_TIER
