// Scaling a block's pixels for the paired product. The tier has defined lay_out_pixel().
#pragma once

#include "backends/cpu/kernels/vector.h"
#include "backends/cpu/paired/kernels.h"

namespace twite::cpu::TWITE_TIER {

// For a pixel whose squares leave the range of floats. A NaN or an infinity gives NaN.
[[gnu::noinline]] inline float largest_of_pixel(const float* pixel, const float* step_scales,
                                                size_t steps) {
  Vec largest = zero();
  Vec spoiled = zero();
  for_vectors(steps, [&](size_t k, auto access) TWITE_INLINE_LAMBDA {
    const Vec x = access.get(pixel + k) * access.get(step_scales + k);
    largest = at_least(abs(x), largest);
    spoiled = fma(x, zero(), spoiled);
  });
  const float most = largest_of_lanes(largest) + sum_of_lanes(spoiled);
  return most > 0 && most < __FLT_MIN__ ? __FLT_MIN__ : most;
}

// The root of the mean square of its scaled steps.
TWITE_INLINE float size_of_pixel(const float* pixel, const float* step_scales, size_t steps) {
  Vec squares[4] = {zero(), zero(), zero(), zero()};
  for_groups(steps, [&](size_t k, auto access, auto vectors) TWITE_INLINE_LAMBDA {
    TWITE_UNROLL
    for (int v = 0; v < decltype(vectors)::kValue; ++v) {
      const Vec x = access.get(pixel + k + v * kLanes) * access.get(step_scales + k + v * kLanes);
      squares[v] = fma(x, x, squares[v]);
    }
  });
  const float sum = sum_of_lanes((squares[0] + squares[1]) + (squares[2] + squares[3]));
  if (sum > 1e-25F && sum < 1e35F) return __builtin_sqrtf(sum * (1 / static_cast<float>(steps)));
  return largest_of_pixel(pixel, step_scales, steps);
}

// A few pixels at a time go through each stage, so that the long waits for their sums overlap.
inline void prepare(const PairedSource& given, const PairedPixels& into) {
  const PairedSource source = given;  // The stores cannot change a copy.
  const PairedPixels pixels = into;
  const size_t steps = source.taps * source.depth;
  for (size_t first = 0; first < pixels.count; first += kMaxPairedTile) {
    const size_t count = lesser(kMaxPairedTile, pixels.count - first);
    const float* rows[kMaxPairedTile];
    for (size_t p = 0; p != count; ++p) {
      rows[p] =
          source.taps == 1 ? source.table[first + p] + source.offset : source.room + p * steps;
      for (size_t tap = 0; source.taps > 1 && tap != source.taps; ++tap) {
        const float* from = source.table[tap * source.table_stride + first + p] + source.offset;
        float* to = source.room + p * steps + tap * source.depth;
        for_vectors(source.depth, [&](size_t k, auto access) TWITE_INLINE_LAMBDA {
          access.put(to + k, access.get(from + k));
        });
      }
    }
    for (size_t p = 0; p != count; ++p) {
      pixels.scales[first + p] = size_of_pixel(rows[p], source.step_scales, steps);
    }
    for (size_t p = first; p != first + count; ++p) {
      const Vec inverse = splat(pixels.scales[p] != 0 ? 1 / pixels.scales[p] : 0);
      pixels.pair_sums[p] =
          lay_out_pixel(rows[p - first], source.step_scales, steps, inverse, pixels, p);
    }
  }
}

}  // namespace twite::cpu::TWITE_TIER
