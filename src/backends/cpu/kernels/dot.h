// The register tile of matmul and convolution.
#pragma once

#include "backends/cpu/kernels/tile.h"

namespace twite::cpu::TWITE_TIER {

inline constexpr int kLineFloats = 16;

// Adds the products of factor `Index` and those after it.
template <int Index, int Pixels, int Vectors>
TWITE_INLINE void multiply_factors(Tile<Pixels, Vectors>& tile, const Factors* factors,
                                   const float* weights) {
  Vec w[Vectors];
  TWITE_UNROLL
  for (int v = 0; v < Vectors; ++v) w[v] = load(weights + (Index * Vectors + v) * kLanes);
  TWITE_UNROLL
  for (int p = 0; p < Pixels; ++p) {
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      tile.sums[p][v] = fma_factor<Index>(w[v], factors[p], tile.sums[p][v]);
    }
  }
  if constexpr (Index + 1 < kFactors) multiply_factors<Index + 1>(tile, factors, weights);
}

// Adds one tap, and moves `weights` past it. `ahead` moves a quarter as fast, so that the next
// panel arrives from memory over the first four tiles.
template <int Pixels, int Vectors>
TWITE_INLINE void multiply_tap(Tile<Pixels, Vectors>& tile, const float* const* table,
                               size_t offset, size_t depth, const float*& weights,
                               uintptr_t& ahead) {
  constexpr int kWidth = Vectors * kLanes;
  constexpr int kAheadFloats = kFactors * kWidth / 4;
  const float* pixels[Pixels];
  TWITE_UNROLL
  for (int p = 0; p < Pixels; ++p) pixels[p] = table[p];

  size_t k = offset;
  for (const size_t end = offset + depth / kFactors * kFactors; k != end; k += kFactors) {
    TWITE_UNROLL
    for (int line = 0; line < kAheadFloats; line += kLineFloats) {
      // An integer, since it may pass the weights' end, where a prefetch is harmless.
      __builtin_prefetch(__builtin_bit_cast(const float*, ahead + line * sizeof(float)), 0, 2);
    }
    ahead += kAheadFloats * sizeof(float);
    Factors factors[Pixels];
    TWITE_UNROLL
    for (int p = 0; p < Pixels; ++p) factors[p] = load_factors(pixels[p] + k);
    multiply_factors<0>(tile, factors, weights);
    weights += kFactors * kWidth;
  }
  _Pragma("GCC unroll 1") for (; k != offset + depth; ++k, weights += kWidth) {
    Vec w[Vectors];
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) w[v] = load(weights + v * kLanes);
    TWITE_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      const Vec factor = splat(pixels[p][k]);
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) tile.sums[p][v] = fma(w[v], factor, tile.sums[p][v]);
    }
  }
}

// Starts fetching a tile's lines, which are needed only when its sums are done.
template <int Pixels, int Vectors>
TWITE_INLINE void prefetch_tile(const float* from, size_t stride) {
  TWITE_UNROLL
  for (int p = 0; p < Pixels; ++p) {
    TWITE_UNROLL
    for (int line = 0; line < Vectors * kLanes; line += kLineFloats) {
      __builtin_prefetch(from + p * stride + line);
    }
  }
}

template <int Pixels, int Vectors>
void dot(const DotArgs& args) {
  const Finish& finish = args.finish;
  const bool whole = args.last_columns == kLanes;
  const ShortLastVector<Vectors> cut{args.last_columns};
  auto ahead = __builtin_bit_cast(uintptr_t, args.ahead);

  for (size_t first = 0; first != args.tiles * Pixels; first += Pixels) {
    const size_t offset = first * finish.stride;
    prefetch_tile<Pixels, Vectors>(finish.out + offset, finish.stride);
    if (finish.residual != nullptr) {
      prefetch_tile<Pixels, Vectors>(finish.residual + offset, finish.stride);
    }

    Tile<Pixels, Vectors> tile;
    if (whole) {
      tile.start_from_bias(finish.bias, AllColumns{});
    } else {
      tile.start_from_bias(finish.bias, cut);
    }

    const float* weights = args.weights;
    // Once the next panel is in, fetching the present one again costs nothing.
    const bool fetching = ahead < __builtin_bit_cast(uintptr_t, args.ahead_end);
    uintptr_t cursor = fetching ? ahead : __builtin_bit_cast(uintptr_t, weights);
    const float* const* table = args.table + first;
    for (size_t tap = 0; tap != args.taps; ++tap) {
      multiply_tap(tile, table + tap * args.table_stride, args.offset, args.depth, weights, cursor);
    }
    if (fetching) ahead = cursor;

    if (whole) {
      if (args.accumulate) tile.add(finish.out + offset, finish.stride, AllColumns{});
      tile.finish_at(finish, offset, AllColumns{});
    } else {
      if (args.accumulate) tile.add(finish.out + offset, finish.stride, cut);
      tile.finish_at(finish, offset, cut);
    }
  }
}

}  // namespace twite::cpu::TWITE_TIER
