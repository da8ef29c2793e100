// Scaling a block's pixels for the paired product, and laying them out in lines.
#pragma once

#include "backends/cpu/kernels/vector.h"
#include "backends/cpu/paired/kernels.h"

namespace twite::cpu::avx512 {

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
  const float most = _mm512_reduce_max_ps(largest.v) + _mm512_reduce_add_ps(spoiled.v);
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
  const float sum = _mm512_reduce_add_ps(((squares[0] + squares[1]) + (squares[2] + squares[3])).v);
  if (sum > 1e-25F && sum < 1e35F) return __builtin_sqrtf(sum * (1 / static_cast<float>(steps)));
  return largest_of_pixel(pixel, step_scales, steps);
}

// Gives the sum of x y.
TWITE_INLINE float lay_out_pixel(const float* pixel, const float* step_scales, size_t steps,
                                 float size, float* line, size_t line_stride) {
  constexpr uint64_t kEveryThird = 0x249249249249;
  const Vec inverse = splat(size != 0 ? 1 / size : 0);
  Vec pairs = zero();
  // `firsts` has a bit for each x.
  const auto put_line = [&](const auto& get, uint64_t firsts) TWITE_INLINE_LAMBDA {
    const Vec x[] = {get(0) * inverse, get(1) * inverse, get(2) * inverse, zero()};
    TWITE_UNROLL
    for (int v = 0; v < 3; ++v) {
      const __m512 next = _mm512_castsi512_ps(
          _mm512_alignr_epi32(_mm512_castps_si512(x[v + 1].v), _mm512_castps_si512(x[v].v), 1));
      pairs = pairs +
              Vec{_mm512_maskz_mul_ps(static_cast<__mmask16>(firsts >> v * kLanes), x[v].v, next)};
      store(line + v * kLanes, x[v]);
    }
  };
  size_t k = 0;
  for (; k + kPairedLine <= steps; k += kPairedLine, line += line_stride) {
    put_line(
        [&](size_t v) TWITE_INLINE_LAMBDA {
          return load(pixel + k + v * kLanes) * load(step_scales + k + v * kLanes);
        },
        kEveryThird);
  }
  if (k != steps) {
    put_line(
        [&](size_t v) TWITE_INLINE_LAMBDA {
          const size_t at = lesser(k + v * kLanes, steps);
          const Part access{static_cast<int>(lesser(kLanes, steps - at))};
          return access.get(pixel + at) * access.get(step_scales + at);
        },
        kEveryThird & ((uint64_t{1} << (steps - k) / 3 * 3) - 1));
  }
  return _mm512_reduce_add_ps(pairs.v);
}

// A few pixels at a time go through each stage, so that the long waits for their sums overlap.
inline void prepare(const PairedSource& given, const PairedPixels& into) {
  const PairedSource source = given;  // The stores cannot change a copy.
  const PairedPixels pixels = into;
  const size_t steps = source.taps * source.depth;
  for (size_t first = 0; first < source.pixels; first += kPairedTile) {
    const size_t count = lesser(kPairedTile, source.pixels - first);
    const float* rows[kPairedTile];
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
      pixels.pair_sums[p] =
          lay_out_pixel(rows[p - first], source.step_scales, steps, pixels.scales[p],
                        pixels.lines + p * kPairedLine, pixels.line_stride);
    }
  }
}

}  // namespace twite::cpu::avx512
