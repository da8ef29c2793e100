// Scaling the weights of the paired product, once.
#pragma once

#include "backends/cpu/kernels/vector.h"
#include "backends/cpu/paired/kernels.h"

namespace twite::cpu::avx512 {

// Sizes below this count as this, so that their reciprocals are finite.
inline constexpr float kLeastSize = 1e-30F;

// Calls body(column, its first weight, the stride of its steps) for each vector of columns.
template <class Body>
TWITE_INLINE void for_weight_columns(float* chunk, size_t steps, size_t columns, const Body& body) {
  const size_t padded = (columns + kLanes - 1) / kLanes * kLanes;
  for (size_t column = 0; column != padded; column += kLanes) {
    const size_t panel = column / kPairedPanel * kPairedPanel;
    body(column, chunk + panel * steps + (column - panel), lesser(kPairedPanel, padded - panel));
  }
}

// The mean over the steps of what `get(k)` gives.
template <class Get>
TWITE_INLINE Vec mean_of_steps(size_t steps, const Get& get) {
  Vec sums[2] = {zero(), steps % 2 != 0 ? get(steps - 1) : zero()};
  for (size_t k = 0; k + 2 <= steps; k += 2) {
    sums[0] = sums[0] + get(k);
    sums[1] = sums[1] + get(k + 1);
  }
  return (sums[0] + sums[1]) * splat(1 / static_cast<float>(steps));
}

TWITE_INLINE Vec inverse_size(Vec size) { return reciprocal(at_least(size, splat(kLeastSize))); }

// A step's size is the mean of its weights, each taken against the mean of its column.
inline void size_steps(float* chunk, size_t steps, size_t columns, const float* inverse_columns,
                       float* sizes) {
  constexpr size_t kRun = 128;
  Vec sums[kRun];
  for (size_t first = 0; first < steps; first += kRun) {
    const size_t count = lesser(kRun, steps - first);
    for (size_t k = 0; k != count; ++k) sums[k] = zero();
    for_weight_columns(chunk, steps, columns, [&](size_t column, const float* w, size_t stride) {
      const Vec inverse = load(inverse_columns + column);
      for (size_t k = 0; k != count; ++k) {
        sums[k] = fma(abs(load(w + (first + k) * stride)), inverse, sums[k]);
      }
    });
    for (size_t k = 0; k != count; ++k) {
      sizes[first + k] = _mm512_reduce_add_ps(sums[k].v) / static_cast<float>(columns);
    }
  }
}

inline bool balance(float* chunk, size_t steps, size_t columns, const PairedScales<float>& scales) {
  constexpr float kNegligible = 1.0F / 1024;
  constexpr float kHeadroom = 1e20F;   // Larger weights could overflow on the way.
  constexpr float kMeanOfUnit = 0.8F;  // Of the magnitudes of normal numbers whose squares have 1.
  const size_t third = steps / 3;
  Vec spoiled = zero();
  for_weight_columns(chunk, steps, columns, [&](size_t column, const float* w, size_t stride) {
    const Vec size = mean_of_steps(steps, [&](size_t k) { return abs(load(w + k * stride)); });
    store(scales.columns + column, inverse_size(size));
    spoiled = fma(size * splat(kHeadroom), zero(), spoiled);
  });
  if (_mm512_reduce_add_ps(spoiled.v) != 0) return false;
  size_steps(chunk, steps, columns, scales.columns, scales.steps);

  // Until the end, `scales.steps` holds reciprocals. Every other x changes its sign, since the sum
  // of x y would be large and round badly for pixels that are all positive.
  size_t live_steps = 0;
  for (size_t k = 0; k != steps; ++k) {
    const float size = scales.steps[k];
    if (size != 0) ++live_steps;
    const float sign = k < third && k % 2 != 0 ? -1 : 1;
    scales.steps[k] = size == 0 ? 0 : sign / (size < kLeastSize ? kLeastSize : size);
  }

  bool dense = true;
  for_weight_columns(chunk, steps, columns, [&](size_t column, float* w, size_t stride) {
    const auto scaled = [&](size_t k) { return load(w + k * stride) * splat(scales.steps[k]); };
    const Vec size =
        mean_of_steps(steps, [&](size_t k) { return abs(scaled(k)); }) * splat(1 / kMeanOfUnit);
    const Vec inverse = inverse_size(size);
    const Vec share_in_use = mean_of_steps(steps, [&](size_t k) {
      const Vec weight = scaled(k) * inverse;
      store(w + k * stride, weight);
      return if_less(abs(weight), splat(kNegligible), zero(), splat(1));
    });
    const Vec least = splat(0.6F * static_cast<float>(live_steps) / static_cast<float>(steps));
    const __mmask16 live = _mm512_cmp_ps_mask(size.v, zero().v, _CMP_NEQ_UQ);
    dense = dense && _mm512_mask_cmp_ps_mask(live, share_in_use.v, least.v, _CMP_LT_OQ) == 0 &&
            _mm512_cmp_ps_mask(size.v, splat(kInfinity).v, _CMP_NLT_UQ) == 0;

    Vec pairs = zero();
    for (size_t k = 0; k != third; ++k) {
      pairs = fma(load(w + k * stride), load(w + (third + k) * stride), pairs);
    }
    store(scales.pair_sums + column, pairs);
    store(scales.columns + column, {_mm512_maskz_max_ps(live, size.v, splat(kLeastSize).v)});
  });
  for (size_t k = 0; k != steps; ++k) {
    if (scales.steps[k] != 0) scales.steps[k] = 1 / scales.steps[k];
  }
  return dense;
}

}  // namespace twite::cpu::avx512
