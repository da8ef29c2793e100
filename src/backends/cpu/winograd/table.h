// The product of Winograd's terms, and the table of the tier whose vector layer was just defined.
#pragma once

#include "backends/cpu/kernels/dot.h"
#include "backends/cpu/winograd/transforms.h"

namespace twite::cpu::TWITE_TIER {

static_assert(kLanes % kFactors == 0, "a depth of whole vectors must leave no factors over");

// A term's sum is too short to pay for a call of `dot`, so this runs its tile over all 36.
template <int Patches, int Vectors>
void multiply_terms(const float* terms, size_t stride, size_t depth, const float* weights,
                    float* sums) {
  constexpr size_t kWidth = size_t{Vectors} * kLanes;
  const float* patches[Patches];
  TWITE_UNROLL
  for (int p = 0; p < Patches; ++p) patches[p] = terms + p * stride;
  size_t k = 0;
  for (int term = 0; term < kPatchTerms; ++term, sums += kWidth) {
    Tile<Patches, Vectors> tile;
    tile.start_from_bias(nullptr, AllColumns{});
    const size_t end = k + depth;
    TWITE_KEEP_LOOP
    do {
      Factors factors[Patches];
      TWITE_UNROLL
      for (int p = 0; p < Patches; ++p) factors[p] = load_factors(patches[p] + k);
      multiply_factors<0>(tile, factors, weights);
      weights += kFactors * kWidth;
      k += kFactors;
    } while (k != end);
    tile.put(sums, kPatchTerms * kWidth, AllColumns{});
  }
}

// This tile and every smaller one.
template <int Vectors, int Patches = kDotPixels[Vectors - 1]>
constexpr void add_term_products(WinogradKernels& table) {
  if constexpr (Patches > 0) {
    table.multiply[Vectors - 1][Patches - 1] = multiply_terms<Patches, Vectors>;
    add_term_products<Vectors, Patches - 1>(table);
  } else if constexpr (Vectors > 1) {
    add_term_products<Vectors - 1>(table);
  }
}

constexpr WinogradKernels make_winograd_table() {
  WinogradKernels table{.transform_weights = transform_weights,
                        .transform_patch = transform_patch,
                        .finish_patches = finish_patches};
  add_term_products<kMaxTermVectors>(table);
  return table;
}

}  // namespace twite::cpu::TWITE_TIER
