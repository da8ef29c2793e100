// Winograd's convolution in integers, which gives the very sums of the direct product.
//
// Along an axis, six inputs and three or four taps are each turned into six terms: the values of
// their polynomials at 0, infinity, 1, -1, 2 and -2, in that order. The terms' products give four
// or three results. All divisions are put off until then, so a term of two axes is at most 100
// times a byte, or 49 times a weight, and fits 16 bits.
//
// A result comes out times 24 for each axis, wrapped around in 32 bits. The factor of 3 has an
// inverse there, and the factor of 8 is shifted out. So a sum is exact if it fits 26 bits with two
// axes, or 29 with one. Inputs are centered on 128 for that, and a deeper sum is made in segments.
//
// The depth goes by chunks, which are the inputs that fill one vector of terms. The columns go by
// slabs of two vectors of sums.
#pragma once

#include "backends/cpu/int8_product/table.h"

namespace twite::cpu::int8_product {

inline constexpr size_t kPoints = 6;
inline constexpr size_t kMostPatchTaps = 9;

// The terms of one patch. Those of chunk i, whose last overlaps the one before, go to
// to + places[i], `term_stride` apart. Both count bytes.
struct InputTermsArgs {
  const uint8_t* pixels[kPoints * kPoints];
  size_t inputs;
  uint8_t flip;  // Makes a byte unsigned.
  std::byte* to;
  const size_t* places;
  size_t term_stride;
};

// One band of the terms of a chunk of a slab, as [term][pair of inputs][column][2]. The first
// `repeated` inputs were in the chunk before, and get zeros.
struct WeightTermsArgs {
  const int8_t* taps[kMostPatchTaps];  // Each lies in a panel that has `width` columns.
  size_t width;
  size_t vectors;  // With 1, the second is a copy of the first.
  const int8_t* zeros;
  size_t repeated;
  std::byte* to;
};

// The products of a band's terms, over some chunks, for a block of patches.
struct TermProductArgs {
  const std::byte* inputs;  // [term][tile of patches][chunk][patch in the tile]
  size_t term_stride;       // These two count bytes.
  size_t tile_stride;
  const std::byte* weights;  // [chunk], each as in WeightTermsArgs
  size_t chunks;
  size_t patches;
  uint32_t* sums;  // [patch][term of all bands][column], from the band's first term on
  bool adds;       // To what the sums hold.
  // The weights that come next are fetched meanwhile, moving on by this much for each chunk of a
  // tile.
  uintptr_t ahead;
  size_t ahead_step;
};

// From a patch's products to its sums, as [row][pixel][column], and with `out` on to bytes as in
// TileArgs. A patch of one axis is one row.
struct PatchResultArgs {
  const uint32_t* products;
  const uint32_t* starts;  // They may be the sums.
  size_t starts_stride;    // From pixel to pixel.
  uint32_t* sums;
  const float* multipliers;
  const float* offsets;
  Narrowing narrowing;
  uint8_t* out;
  size_t rows;  // These two count what lies inside the result.
  size_t pixels;
  size_t row_stride;
  size_t pixel_stride;
  uint64_t mask;
};

struct PatchForm {
  int axes;
  int taps;  // Along each. A longer window is cut into pieces, which add to the depth.
  void (*input_terms)(const InputTermsArgs&);
  void (*weight_terms[3])(const WeightTermsArgs&);  // By band.
  void (*multiply)(const TermProductArgs&);
  void (*results)(const PatchResultArgs&);

  constexpr int64_t terms() const { return axes == 2 ? 36 : 6; }
  // A band is two rows of a square of terms, or the one row.
  constexpr int64_t bands() const { return axes == 2 ? 3 : 1; }
  // The sizes of a segment's weights must add up to less than this.
  constexpr int64_t weight_limit() const { return int64_t{1} << (24 - 3 * axes); }
};

struct PatchKernels {
  int tile;  // In patches.
  bool vnni;
  PatchForm forms[3];
  // The largest sum, among a panel's columns, of the sizes of the weights less their zero point.
  uint32_t (*heaviest)(const int8_t* weights, const int8_t* zeros, size_t width, size_t depth);
};

extern const PatchKernels kSse2Patches;
extern const PatchKernels kAvx2Patches;
extern const PatchKernels kAvx2FoursPatches;  // For panels with groups of four.
extern const PatchKernels kAvxVnniPatches;
extern const PatchKernels kAvx512Patches;
extern const PatchKernels kAvx512VnniPatches;

}  // namespace twite::cpu::int8_product
