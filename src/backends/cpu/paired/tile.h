// What the register tiles of the paired product share.
#pragma once

#include "backends/cpu/kernels/dot.h"
#include "backends/cpu/paired/kernels.h"

namespace twite::cpu::TWITE_TIER {

// Written out, so that adders and multipliers get their turns in this order, and sums stay in
// place.
TWITE_INLINE void add_product(Vec& sum, Vec a, Vec b) {
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.v) : "v"(a.v), "v"(b.v));
}

template <int Pixels, int Vectors>
TWITE_INLINE void prefetch_results(const Finish& finish, size_t first) {
  const size_t offset = first * finish.stride;
  prefetch_tile<Pixels, Vectors, true>(finish.out + offset, finish.stride);
  if (finish.residual != nullptr) {
    prefetch_tile<Pixels, Vectors, false>(finish.residual + offset, finish.stride);
  }
}

// Scales the tile that starts at pixel `first` back, and stores it.
template <int Pixels, int Vectors, class Columns>
TWITE_INLINE void finish_paired(Tile<Pixels, Vectors>& tile, const PairedProduct& args,
                                size_t first, Columns columns) {
  const Finish& finish = args.finish;
  TWITE_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const Vec scale = load(args.column_scales + v * kLanes);
    const Vec bias = finish.bias != nullptr ? columns.get(finish.bias, v) : zero();
    TWITE_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      tile.sums[p][v] = fma(tile.sums[p][v] * scale, splat(args.pixels.scales[first + p]), bias);
    }
  }
  const size_t offset = first * finish.stride;
  if (args.accumulate) tile.add(finish.out + offset, finish.stride, columns);
  tile.finish_at(finish, offset, columns);
}

}  // namespace twite::cpu::TWITE_TIER
