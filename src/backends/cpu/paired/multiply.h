// The register tile of the paired product.
#pragma once

#include "backends/cpu/kernels/dot.h"
#include "backends/cpu/paired/kernels.h"

namespace twite::cpu::avx512 {

// Written out, so that adders and multipliers get their turns in this order, and sums stay in
// place.
TWITE_INLINE void add_product(Vec& sum, Vec a, Vec b) {
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.v) : "v"(a.v), "v"(b.v));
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

template <int Pixels, int Vectors>
void multiply_paired(const PairedProduct& args) {
  constexpr size_t kWidth = size_t{Vectors} * kLanes;
  const Finish& finish = args.finish;
  const ShortLastVector<Vectors> columns{args.last_columns};
  const size_t third = args.steps / 3;
  const size_t skip = args.pixels.line_stride - kPairedLine;
  const size_t ahead_step = args.ahead_step;
  uintptr_t ahead = args.ahead;
  for (size_t first = 0; first != args.tiles * Pixels; first += Pixels) {
    const size_t offset = first * finish.stride;
    prefetch_tile<Pixels, Vectors, true>(finish.out + offset, finish.stride);
    if (finish.residual != nullptr) {
      prefetch_tile<Pixels, Vectors, false>(finish.residual + offset, finish.stride);
    }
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
      _Pragma("GCC unroll 1") for (const float* end = line + 3 * count; line != end; line += 3) {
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

    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vec scale = load(args.column_scales + v * kLanes);
      const Vec bias = finish.bias != nullptr ? columns.get(finish.bias, v) : zero();
      TWITE_UNROLL
      for (int p = 0; p < Pixels; ++p) {
        tile.sums[p][v] = fma(tile.sums[p][v] * scale, splat(args.pixels.scales[first + p]), bias);
      }
    }
    if (args.accumulate) tile.add(finish.out + offset, finish.stride, columns);
    tile.finish_at(finish, offset, columns);
  }
}

// Tiles of this many pixels, and of fewer.
template <int Pixels>
constexpr PairedKernels with_paired_tiles(PairedKernels table) {
  table.multiply[0][Pixels - 1] = multiply_paired<Pixels, 1>;
  table.multiply[1][Pixels - 1] = multiply_paired<Pixels, 2>;
  if constexpr (Pixels > 1) return with_paired_tiles<Pixels - 1>(table);
  return table;
}

}  // namespace twite::cpu::avx512
