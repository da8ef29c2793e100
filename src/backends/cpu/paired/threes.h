// The paired product with 32 registers. Its adders and multipliers are both full when a plain term
// goes with each pair, so a sum's steps go by threes, and end with plain ones.
//
// A block of pixels is [line][pixel][kPairedLine], so a tile reaches them all from one pointer.
#pragma once

#include "backends/cpu/paired/tile.h"

namespace twite::cpu::avx512 {

inline constexpr int kPairedTile = 8;
inline constexpr size_t kPairedPeriod = 3;

TWITE_INLINE float sum_of_lanes(Vec x) { return _mm512_reduce_add_ps(x.v); }
TWITE_INLINE float largest_of_lanes(Vec x) { return _mm512_reduce_max_ps(x.v); }

// An odd number of pixels, so that a tile's lines meet different sets of the cache.
TWITE_INLINE size_t line_stride_of(const PairedPixels& block) {
  return (block.count | 1) * kPairedLine;
}

// Gives the sum of x y.
TWITE_INLINE float lay_out_pixel(const float* pixel, const float* step_scales, size_t steps,
                                 Vec inverse, const PairedPixels& block, size_t index) {
  constexpr uint64_t kEveryThird = 0x249249249249;
  float* line = block.lines + index * kPairedLine;
  const size_t line_stride = line_stride_of(block);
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

template <int Pixels, int Vectors>
TWITE_INLINE void multiply_single(Tile<Pixels, Vectors>& tile, const float* line, const float* w) {
  Vec weights[Vectors];
  TWITE_UNROLL
  for (int v = 0; v < Vectors; ++v) weights[v] = load(w + v * kLanes);
  TWITE_UNROLL
  for (int p = 0; p < Pixels; ++p) {
    const Vec z = splat(line[p * kPairedLine]);
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) add_product(tile.sums[p][v], z, weights[v]);
  }
}

template <int Pixels, int Vectors>
TWITE_INLINE void multiply_pair(Tile<Pixels, Vectors>& tile, const float* line, const float* of_x,
                                const float* of_y) {
  Vec u[Vectors];
  Vec w[Vectors];
  TWITE_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    u[v] = load(of_x + v * kLanes);
    w[v] = load(of_y + v * kLanes);
  }
  TWITE_UNROLL
  for (int p = 0; p < Pixels; ++p) {
    const Vec x = splat(line[p * kPairedLine]);
    const Vec y = splat(line[p * kPairedLine + 1]);
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) add_product(tile.sums[p][v], x + w[v], y + u[v]);
  }
}

// For the pixels from `begin` to `end`, which are whole tiles.
template <int Pixels, int Vectors>
[[gnu::noinline]] void multiply_tiles(const PairedProduct& args, size_t begin, size_t end,
                                      uintptr_t ahead, size_t ahead_step) {
  constexpr size_t kWidth = size_t{Vectors} * kLanes;
  const size_t third = args.steps / 3;
  const size_t skip = line_stride_of(args.pixels) - kPairedLine;
  for (size_t first = begin; first != end; first += Pixels) {
    prefetch_results<Pixels, Vectors>(args.finish, first);
    Tile<Pixels, Vectors> tile;
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vec start = -load(args.column_sums + v * kLanes);
      TWITE_UNROLL
      for (int p = 0; p < Pixels; ++p) {
        tile.sums[p][v] = start - splat(args.pixels.pair_sums[first + p]);
      }
    }

    const float* line = args.pixels.lines + first * kPairedLine;
    const float* w = args.weights;
    // Another thread on the core halves its decoders, so each instruction here counts.
    for (size_t left = third; left != 0;) {
      const size_t count = lesser(left, kLanes);
      _Pragma("GCC unroll 1") for (const float* last = line + 3 * count; line != last; line += 3) {
        __builtin_prefetch(__builtin_bit_cast(const float*, ahead), 0, 2);
        ahead += ahead_step;
        multiply_pair(tile, line, w, w + kWidth);
        multiply_single(tile, line + 2, w + 2 * kWidth);
        w += 3 * kWidth;
      }
      left -= count;
      if (count == kLanes) line += skip;
    }
    _Pragma("GCC unroll 1") for (size_t k = 0; k != args.steps % 3; ++k) {
      multiply_single(tile, line + k, w + k * kWidth);
    }

    finish_paired(tile, args, first, ShortLastVector<Vectors>{args.last_columns});
  }
}

template <int Vectors, int Pixels = kPairedTile, class... Arguments>
TWITE_INLINE void multiply_tiles_of(size_t height, const Arguments&... arguments) {
  if (height == Pixels) return multiply_tiles<Pixels, Vectors>(arguments...);
  if constexpr (Pixels > 1) multiply_tiles_of<Vectors, Pixels - 1>(height, arguments...);
}

// In tiles that differ in height by one at most. Together they fetch the next panel.
template <int Vectors>
void multiply(const PairedProduct& args) {
  const size_t count = args.pixels.count;
  const size_t tiles = (count + kPairedTile - 1) / kPairedTile;
  const size_t height = count / tiles;
  const size_t taller = count % tiles;
  const size_t middle = taller * (height + 1);
  const size_t step = lesser(sizeof(Vec) * 2 * 3 / tiles + 1, sizeof(Vec));
  if (taller > 0) multiply_tiles_of<Vectors>(height + 1, args, size_t{0}, middle, args.ahead, step);
  const uintptr_t ahead = args.ahead + taller * (args.steps / 3) * step;
  multiply_tiles_of<Vectors>(height, args, middle, count, ahead, step);
}

}  // namespace twite::cpu::avx512
