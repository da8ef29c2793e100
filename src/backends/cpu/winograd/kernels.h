// One tier's kernels for Winograd's method, under the rules of kernels/kernels.h.
//
// For a 3x3 window, a patch is 6x6 input pixels, which give 4x4 results. The patch and the weights
// are each turned into 36 terms. Each term is a plain product over the input channels, and the 36
// sums are turned back into results. That takes 36 multiplications where the window takes 144.
// A window of one row has patches of one row.
#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/winograd/points.h"

namespace twite::cpu {

// The outputs in a panel. The weights of a term are [input][kTermPanel], and its sums are
// [patch][kTermPanel].
inline constexpr int kTermPanel = 32;
// The inputs in a cache line. The patches' side of a term is [line][patch][kTermLine], so a tile
// reaches all its patches from one pointer.
inline constexpr int kTermLine = 16;
inline constexpr int kMaxTermVectors = 2;
inline constexpr int kMaxPatchTerms = 64;

// From a patch to its terms.
struct PatchSource {
  const float* const* pixels;  // Row by row, with zeros for padding.
  size_t first_channel;
  size_t channels;
  float* terms;
  size_t term_stride;
  size_t line_stride;
};

// Where a patch's results go, of which the image's edge may cut some off.
struct PatchTarget {
  size_t offset;
  int rows;
  int columns;
};

// From the sums of some patches to their results. `finish.stride` is that of a patch's columns.
struct PatchResults {
  const float* sums;
  size_t term_stride;
  size_t channels;
  const PatchTarget* targets;
  size_t patches;
  size_t row_stride;
  Finish finish;
};

struct WinogradForm {
  int rows;  // Of the window: 1, or as many as it has columns.
  int columns;
  // Gives false for a NaN or an infinity, and may for huge numbers.
  bool (*transform_patch)(const PatchSource&);
  void (*finish_patches)(const PatchResults&);
  // From `columns` planes of `floats`, whole vectors that lie one after another, to their terms
  // for +point and, unless `minus` is null, for -point.
  void (*evaluate)(const float* planes, size_t floats, float point, float* plus, float* minus);
};
inline constexpr int kWinogradForms = 5;

// For `count` terms in a row:
//   sums[t][patch][c] = sum over k < depth of terms[t][patch][k] * weights[t][k][c]
struct TermProduct {
  const float* terms;
  size_t term_stride;
  size_t line_stride;
  const float* weights;
  size_t depth;
  float* sums;
  size_t sum_stride;
  size_t count;
  size_t tiles;     // Of patches.
  size_t strips;    // Of columns, each as wide as a tile.
  bool accumulate;  // Whether the sums go on from what they hold.
  // Weights that will be needed next. The kernel fetches this many lines for each tile, and gives
  // where it has come to. It is an integer, since it may pass their end.
  uintptr_t ahead;
  size_t ahead_lines;
};

struct WinogradKernels {
  WinogradForm forms[kWinogradForms];
  // multiply[v - 1][p - 1] makes tiles of p patches by v vectors, for p up to `tile`.
  int tile;
  uintptr_t (*multiply[kMaxTermVectors][kMaxDotPixels])(const TermProduct&);
};

// Each is defined only in a build for its architecture.
extern const WinogradKernels kScalarWinograd;
extern const WinogradKernels kSse2Winograd;
extern const WinogradKernels kAvx2Winograd;
extern const WinogradKernels kAvx512Winograd;
extern const WinogradKernels kNeonWinograd;

}  // namespace twite::cpu
