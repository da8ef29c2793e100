// The product of Winograd's terms, and the table of the tier whose vector layer was just defined.
#pragma once

#include "backends/cpu/kernels/factors.h"
#include "backends/cpu/winograd/transforms.h"

namespace twite::cpu::TWITE_TIER {

template <int Patches, int Vectors>
TWITE_INLINE void multiply_term(const TermProduct& args, const float* terms, const float* weights,
                                float* sums) {
  Tile<Patches, Vectors> tile;
  tile.start_from_bias(nullptr, AllColumns{});
  const size_t skip = args.line_stride - kTermLine;
  TWITE_KEEP_LOOP
  for (size_t k = kFactors; k <= args.depth; k += kFactors) {
    multiply_run<kTermPanel>(tile, weights,
                             [&](int p) TWITE_INLINE_LAMBDA { return terms + p * kTermLine; });
    weights += size_t{kFactors} * kTermPanel;
    terms += kFactors + (k % kTermLine == 0 ? skip : 0);
  }
  TWITE_KEEP_LOOP
  for (size_t left = args.depth % kFactors; left != 0; --left, ++terms, weights += kTermPanel) {
    Factors factors[Patches];
    TWITE_UNROLL
    for (int p = 0; p < Patches; ++p) factors[p] = load_factor(terms + p * kTermLine);
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vec w = load(weights + v * kLanes);
      TWITE_UNROLL
      for (int p = 0; p < Patches; ++p) {
        tile.sums[p][v] = fma_factor<0>(w, factors[p], tile.sums[p][v]);
      }
    }
  }
  const auto each_sum = [&](const auto& body) TWITE_INLINE_LAMBDA {
    TWITE_UNROLL
    for (int p = 0; p < Patches; ++p) {
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) body(sums + p * kTermPanel + v * kLanes, tile.sums[p][v]);
    }
  };
  if (args.accumulate) {
    each_sum([](const float* at, Vec& sum) TWITE_INLINE_LAMBDA { sum = sum + load(at); });
  }
  each_sum([](float* at, const Vec& sum) TWITE_INLINE_LAMBDA { store(at, sum); });
}

template <int Patches, int Vectors>
uintptr_t multiply_terms(const TermProduct& given) {
  const TermProduct args = given;  // The stores cannot change a copy.
  uintptr_t ahead = args.ahead;
  for (size_t t = 0; t != args.count; ++t) {
    for (size_t first = 0; first != args.tiles * Patches; first += Patches) {
      TWITE_KEEP_LOOP
      for (size_t i = 0; i != args.ahead_lines; ++i, ahead += kLineFloats * sizeof(float)) {
        __builtin_prefetch(__builtin_bit_cast(const float*, ahead), 0, 2);
      }
      for (size_t strip = 0; strip != args.strips; ++strip) {
        const size_t column = strip * Vectors * kLanes;
        multiply_term<Patches, Vectors>(
            args, args.terms + t * args.term_stride + first * kTermLine,
            args.weights + t * args.depth * kTermPanel + column,
            args.sums + t * args.sum_stride + first * kTermPanel + column);
      }
    }
  }
  return ahead;
}

// Tiles of this many patches, and of fewer.
template <int Patches>
constexpr void add_term_products(WinogradKernels& table) {
  table.multiply[0][Patches - 1] = multiply_terms<Patches, 1>;
  table.multiply[1][Patches - 1] = multiply_terms<Patches, 2>;
  if constexpr (Patches > 1) add_term_products<Patches - 1>(table);
}

template <int Rows, int Columns>
inline constexpr WinogradForm kForm{Rows, Columns, transform_patch<Rows, Columns>,
                                    finish_patches<Rows, Columns>, evaluate_planes<Columns>};

constexpr WinogradKernels make_winograd_table() {
  constexpr int kTile = kDotPixels[kMaxTermVectors - 1];
  WinogradKernels table{.forms = {kForm<3, 3>, kForm<5, 5>, kForm<1, 3>, kForm<1, 5>, kForm<1, 7>},
                        .tile = kTile};
  add_term_products<kTile>(table);
  return table;
}

}  // namespace twite::cpu::TWITE_TIER
