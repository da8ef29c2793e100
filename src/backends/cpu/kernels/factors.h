// The multiply-adds of a tile, in an order that also suits a core that cannot reorder them.
#pragma once

#include "backends/cpu/kernels/tile.h"

namespace twite::cpu::TWITE_TIER {

// A phone's little cores stall on an operand whose load has only just begun, so on arm64 a kernel
// loads one turn ahead. The compiler moves no load past a pinned result, which keeps that order.
#if defined(__aarch64__)
inline constexpr int kTurnsAhead = 1;
TWITE_INLINE Vec pinned(Vec x) {
  __asm__ volatile("" : "+w"(x.v));
  return x;
}
#else
inline constexpr int kTurnsAhead = 0;
TWITE_INLINE Vec pinned(Vec x) { return x; }
#endif

// Adds the products of factor `Index` and those after it, whose weights lie `Stride` floats apart.
template <int Stride, int Index = 0, int Pixels, int Vectors>
TWITE_INLINE void multiply_factors(Tile<Pixels, Vectors>& tile, const Factors* factors,
                                   const float* weights) {
  Vec w[Vectors];
  TWITE_UNROLL
  for (int v = 0; v < Vectors; ++v) w[v] = load(weights + Index * Stride + v * kLanes);
  TWITE_UNROLL
  for (int p = 0; p < Pixels; ++p) {
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      tile.sums[p][v] = fma_factor<Index>(w[v], factors[p], tile.sums[p][v]);
    }
  }
  if constexpr (Index + 1 < kFactors) multiply_factors<Stride, Index + 1>(tile, factors, weights);
}

// The same by pairs of vectors, from pair `Turn` on, which is loaded already.
template <int Stride, int Turn, int Pixels, int Vectors>
TWITE_INLINE void multiply_pairs(Tile<Pixels, Vectors>& tile, const Factors* factors,
                                 const float* weights, Vec first, Vec second) {
  constexpr int kIndex = 2 * Turn / Vectors;
  constexpr int kLeft = 2 * Turn % Vectors;
  const auto multiply = [&]() TWITE_INLINE_LAMBDA {
    TWITE_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      Vec* const sums = tile.sums[p] + kLeft;
      sums[0] = pinned(fma_factor<kIndex>(first, factors[p], sums[0]));
      sums[1] = pinned(fma_factor<kIndex>(second, factors[p], sums[1]));
    }
  };
  if constexpr (constexpr int kNext = 2 * Turn + 2; kNext < kFactors * Vectors) {
    const float* const from = weights + kNext / Vectors * Stride + kNext % Vectors * kLanes;
    const Vec next[] = {load(from), load(from + kLanes)};
    first = pinned(first);
    multiply();
    multiply_pairs<Stride, Turn + 1>(tile, factors, weights, next[0], next[1]);
  } else {
    multiply();
  }
}

// Adds the products of kFactors steps. `place(p)` is where those of pixel p lie.
template <int Stride, int Pixels, int Vectors, class Place>
TWITE_INLINE void multiply_run(Tile<Pixels, Vectors>& tile, const float* weights,
                               const Place& place) {
  Factors factors[Pixels];
  const auto load_all = [&]() TWITE_INLINE_LAMBDA {
    TWITE_UNROLL
    for (int p = 0; p < Pixels; ++p) factors[p] = load_factors(place(p));
  };
  if constexpr (kTurnsAhead > 0 && Vectors % 2 == 0) {
    const Vec pair[] = {load(weights), load(weights + kLanes)};
    load_all();
    multiply_pairs<Stride, 0>(tile, factors, weights, pair[0], pair[1]);
  } else {
    load_all();
    multiply_factors<Stride>(tile, factors, weights);
  }
}

}  // namespace twite::cpu::TWITE_TIER
