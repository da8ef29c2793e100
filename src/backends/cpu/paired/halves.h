// The paired product with 16 registers. Of a panel's two vectors only the first goes in pairs, so
// that x and y take their additions in place, once the second has used them. That leaves room for a
// tile of five pixels, and takes three multiplications for four terms.
//
// A block of pixels is [tile][vector of steps][pixel][lane]: loads set the pace, and those with a
// short offset are the cheapest to decode.
#pragma once

#include "backends/cpu/paired/tile.h"

namespace twite::cpu::avx2 {

inline constexpr int kPairedTile = 5;
inline constexpr size_t kPairedPeriod = 2;

TWITE_INLINE float sum_of_lanes(Vec x) {
  __m128 half = _mm256_castps256_ps128(x.v) + _mm256_extractf128_ps(x.v, 1);
  half += _mm_movehl_ps(half, half);
  return half[0] + half[1];
}

TWITE_INLINE float largest_of_lanes(Vec x) {
  float largest = x.v[0];
  for (int i = 1; i < kLanes; ++i) largest = x.v[i] > largest ? x.v[i] : largest;
  return largest;
}

// Of the tile that starts at pixel `first`.
TWITE_INLINE float* lines_of(const PairedPixels& block, size_t first, size_t steps) {
  return block.lines + first * ((steps + kLanes - 1) / kLanes * kLanes);
}

// Gives the sum of x y.
TWITE_INLINE float lay_out_pixel(const float* pixel, const float* step_scales, size_t steps,
                                 Vec inverse, const PairedPixels& block, size_t index) {
  const size_t first = index / kPairedTile * kPairedTile;
  const size_t height = lesser(kPairedTile, block.count - first);
  float* line = lines_of(block, first, steps) + (index - first) * kLanes;
  Vec twice[2] = {zero(), zero()};
  for_groups(steps, [&](size_t k, auto access, auto vectors) TWITE_INLINE_LAMBDA {
    TWITE_UNROLL
    for (int v = 0; v < decltype(vectors)::kValue; ++v, k += kLanes, line += height * kLanes) {
      const Vec x = access.get(pixel + k) * access.get(step_scales + k) * inverse;
      store(line, x);
      twice[v % 2] = fma(x, {_mm256_permute_ps(x.v, 0xB1)}, twice[v % 2]);
    }
  });
  return sum_of_lanes(twice[0] + twice[1]) / 2;
}

template <int Pixels, int Vectors>
TWITE_INLINE void multiply_one(Tile<Pixels, Vectors>& tile, const float* line, const float* w) {
  TWITE_UNROLL
  for (int p = 0; p < Pixels; ++p) {
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      add_product(tile.sums[p][v], splat(line[p * kLanes]), load(w + v * kLanes));
    }
  }
}

template <int Pixels>
TWITE_INLINE void multiply_two(Tile<Pixels, 1>& tile, const float* line, const float* w) {
  multiply_one(tile, line, w);
  multiply_one(tile, line + 1, w + kLanes);
}

// Written out, since a compiler that may choose the registers of x and y runs out of them.
template <int Pixels>
TWITE_INLINE void multiply_two(Tile<Pixels, 2>& tile, const float* line, const float* w) {
  const Vec u[] = {load(w), load(w + kLanes)};
  const Vec v[] = {load(w + 2 * kLanes), load(w + 3 * kLanes)};
  TWITE_UNROLL
  for (int p = 0; p < Pixels; ++p) {
    __asm__ volatile(
        "vbroadcastss %[x], %%ymm14\n"
        "vbroadcastss %[y], %%ymm15\n"
        "vfmadd231ps %[u1], %%ymm14, %[plain]\n"
        "vfmadd231ps %[v1], %%ymm15, %[plain]\n"
        "vaddps %[v0], %%ymm14, %%ymm14\n"
        "vaddps %[u0], %%ymm15, %%ymm15\n"
        "vfmadd231ps %%ymm14, %%ymm15, %[paired]"
        : [paired] "+x"(tile.sums[p][0].v), [plain] "+x"(tile.sums[p][1].v)
        : [x] "m"(line[p * kLanes]), [y] "m"(line[p * kLanes + 1]), [u0] "x"(u[0].v),
          [u1] "x"(u[1].v), [v0] "x"(v[0].v), [v1] "x"(v[1].v)
        : "xmm14", "xmm15");
  }
}

// For the pixels from `begin` to `end`, which are whole tiles.
template <int Pixels, int Vectors>
[[gnu::noinline]] void multiply_tiles(const PairedProduct& args, size_t begin, size_t end,
                                      size_t ahead_step) {
  constexpr size_t kWidth = size_t{Vectors} * kLanes;
  uintptr_t ahead = args.ahead + begin / kPairedTile * (args.steps / kLanes) * ahead_step;
  for (size_t first = begin; first != end; first += Pixels) {
    prefetch_results<Pixels, Vectors>(args.finish, first);
    Tile<Pixels, Vectors> tile;
    tile.start_from_bias(nullptr, AllColumns{});
    if constexpr (Vectors == 2) {
      const Vec start = -load(args.column_sums);
      TWITE_UNROLL
      for (int p = 0; p < Pixels; ++p) {
        tile.sums[p][0] = start - splat(args.pixels.pair_sums[first + p]);
      }
    }

    const float* line = lines_of(args.pixels, first, args.steps);
    const float* w = args.weights;
    _Pragma("GCC unroll 1") for (size_t left = args.steps / kLanes; left != 0; --left) {
      __builtin_prefetch(__builtin_bit_cast(const float*, ahead), 0, 2);
      ahead += ahead_step;
      TWITE_UNROLL
      for (int k = 0; k < kLanes; k += 2) multiply_two(tile, line + k, w + k * kWidth);
      line += Pixels * kLanes;
      w += kLanes * kWidth;
    }
    _Pragma("GCC unroll 1") for (size_t left = args.steps % kLanes / 2; left != 0; --left) {
      multiply_two(tile, line, w);
      line += 2;
      w += 2 * kWidth;
    }
    if (args.steps % 2 != 0) multiply_one(tile, line, w);

    if (args.last_columns == kLanes) {
      finish_paired(tile, args, first, AllColumns{});
    } else {
      finish_paired(tile, args, first, ShortLastVector<Vectors>{args.last_columns});
    }
  }
}

template <int Vectors, int Pixels = kPairedTile - 1>
TWITE_INLINE void multiply_last_tile(const PairedProduct& args, size_t first, size_t ahead_step) {
  if (first + Pixels == args.pixels.count) {
    multiply_tiles<Pixels, Vectors>(args, first, first + Pixels, ahead_step);
  } else if constexpr (Pixels > 1) {
    multiply_last_tile<Vectors, Pixels - 1>(args, first, ahead_step);
  }
}

// Together the tiles fetch the next panel.
template <int Vectors>
void multiply(const PairedProduct& args) {
  const size_t tiles = args.pixels.count / kPairedTile;
  const size_t step = lesser(sizeof(Vec) * 2 * kLanes / (tiles + 1) + 8, 2 * sizeof(Vec));
  multiply_tiles<kPairedTile, Vectors>(args, 0, tiles * kPairedTile, step);
  multiply_last_tile<Vectors>(args, tiles * kPairedTile, step);
}

}  // namespace twite::cpu::avx2
