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

// Calls take(k, the sum over all columns of term(column, weights)) for each step k.
template <class Term, class Take>
TWITE_INLINE void sum_over_columns(float* chunk, size_t steps, size_t columns, const Term& term,
                                   const Take& take) {
  constexpr size_t kRun = 128;
  Vec sums[kRun];
  for (size_t first = 0; first < steps; first += kRun) {
    const size_t count = lesser(kRun, steps - first);
    for (size_t k = 0; k != count; ++k) sums[k] = zero();
    for_weight_columns(chunk, steps, columns, [&](size_t column, const float* w, size_t stride) {
      for (size_t k = 0; k != count; ++k) {
        sums[k] = sums[k] + term(column, load(w + (first + k) * stride));
      }
    });
    for (size_t k = 0; k != count; ++k) take(first + k, _mm512_reduce_add_ps(sums[k].v));
  }
}

// Notes the reciprocal of each column's mean. Gives false for weights that could overflow on the
// way, and for whole numbers, from which people expect exact sums.
inline bool size_columns(float* chunk, size_t steps, size_t columns, float* inverse_sizes) {
  constexpr float kHeadroom = 1e20F;
  Vec spoiled = zero();
  Vec fractions = zero();
  for_weight_columns(chunk, steps, columns, [&](size_t column, const float* w, size_t stride) {
    const Vec size = mean_of_steps(steps, [&](size_t k) {
      const Vec weight = abs(load(w + k * stride));
      const Vec fraction{_mm512_reduce_ps(weight.v, _MM_FROUND_TO_ZERO)};
      fractions = from_bits(bits(fractions) | bits(abs(fraction)));
      return weight;
    });
    store(inverse_sizes + column, inverse_size(size));
    spoiled = fma(size * splat(kHeadroom), zero(), spoiled);
  });
  return _mm512_reduce_add_ps(spoiled.v) == 0 && _mm512_reduce_add_ps(fractions.v) != 0;
}

// Of balanced weights. A step or a column must be all zeros, or nearly all in use: an input that
// some results do not depend on would still bring its rounding error into them.
inline constexpr float kLeastShareInUse = 0.9F;
TWITE_INLINE Vec is_in_use(Vec weights) {
  return if_less(abs(weights), splat(1.0F / 1024), zero(), splat(1));
}

// Scales the weights by `scales.steps`, and then each column to a mean square of about 1. Gives how
// many columns are not all zeros, or 0 if one does not suit.
inline size_t balance_columns(float* chunk, size_t steps, size_t live_steps, size_t columns,
                              const PairedScales<float>& scales) {
  constexpr float kMeanOfUnit = 0.8F;  // Of the magnitudes of normal numbers whose squares have 1.
  // Unrelated weights give 0.64. More means that large ones meet, whose product rounds badly.
  constexpr float kMostMeanPair = 2;
  const size_t third = steps / 3;
  size_t live_columns = 0;
  bool suits = true;
  for_weight_columns(chunk, steps, columns, [&](size_t column, float* w, size_t stride) {
    const auto weights = [&](size_t k) { return load(w + k * stride); };
    const auto scaled = [&](size_t k) { return weights(k) * splat(scales.steps[k]); };
    const Vec size =
        mean_of_steps(steps, [&](size_t k) { return abs(scaled(k)); }) * splat(1 / kMeanOfUnit);
    const Vec inverse = inverse_size(size);
    const Vec in_use = mean_of_steps(steps, [&](size_t k) {
      const Vec balanced = scaled(k) * inverse;
      store(w + k * stride, balanced);
      return is_in_use(balanced);
    });
    Vec pairs = zero();
    const Vec mean_pair = mean_of_steps(third, [&](size_t k) {
      pairs = fma(weights(3 * k), weights(3 * k + 1), pairs);
      return abs(weights(3 * k) * weights(3 * k + 1));
    });
    const __mmask16 live = _mm512_cmp_ps_mask(size.v, zero().v, _CMP_NEQ_UQ);
    store(scales.pair_sums + column, pairs);
    store(scales.columns + column, {_mm512_maskz_max_ps(live, size.v, splat(kLeastSize).v)});

    const auto is_below = [&](Vec a, Vec b) {
      return _mm512_mask_cmp_ps_mask(live, a.v, b.v, _CMP_LT_OQ) == live;
    };
    const float live_share = static_cast<float>(live_steps) / static_cast<float>(steps);
    suits = suits && is_below(splat(kLeastShareInUse * live_share), in_use) &&
            is_below(mean_pair * splat(live_share), splat(kMostMeanPair)) &&
            is_below(size, splat(kInfinity));
    live_columns += static_cast<size_t>(__builtin_popcount(live));
  });
  return suits ? live_columns : 0;
}

inline bool balance(float* chunk, size_t steps, size_t columns, const PairedScales<float>& scales) {
  if (!size_columns(chunk, steps, columns, scales.columns)) return false;

  // A step's size is the mean of its weights, each taken against the mean of its column. Until the
  // end, `scales.steps` holds reciprocals. Every other x changes its sign, since the sum of x y
  // would be large and round badly for pixels that are all positive.
  size_t live_steps = 0;
  sum_over_columns(
      chunk, steps, columns,
      [&](size_t column, Vec weights) { return abs(weights) * load(scales.columns + column); },
      [&](size_t k, float sum) {
        const float size = sum / static_cast<float>(columns);
        const float sign = k % 6 == 0 ? -1 : 1;
        scales.steps[k] = size == 0 ? 0 : sign / (size < kLeastSize ? kLeastSize : size);
        if (size != 0) ++live_steps;
      });

  const size_t live_columns = balance_columns(chunk, steps, live_steps, columns, scales);
  if (live_columns == 0) return false;
  bool dense = true;
  sum_over_columns(
      chunk, steps, columns, [](size_t /*column*/, Vec weights) { return is_in_use(weights); },
      [&](size_t k, float in_use) {
        if (scales.steps[k] == 0) return;
        scales.steps[k] = 1 / scales.steps[k];
        dense = dense && in_use >= kLeastShareInUse * static_cast<float>(live_columns);
      });
  return dense;
}

}  // namespace twite::cpu::avx512
