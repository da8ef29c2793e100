// One tier's kernels for Winograd's F(4x4, 3x3), under the rules of kernels/kernels.h.
//
// A patch is 6x6 input pixels, which give 4x4 results. The patch and the weights are each turned
// into 36 terms. Each term is a plain product over the input channels, and the 36 sums are turned
// back into results. That takes 36 multiplications where the window takes 144.
#pragma once

#include "backends/cpu/kernels/kernels.h"

namespace twite::cpu {

inline constexpr int kPatchInputs = 6;  // Along each axis.
inline constexpr int kPatchOutputs = 4;
inline constexpr int kPatchTerms = kPatchInputs * kPatchInputs;
// Wider panels would double the code, and their sums would crowd the level 1 cache.
inline constexpr int kMaxTermVectors = 2;

// Where a patch lies in the input. Its columns from `first` to `end` are inside the image.
struct PatchSource {
  const float* rows[kPatchInputs];  // At column `first`. A row of padding has 6 pixels of zeros.
  int first;
  int end;
};

// Where its results go, of which the image's edge may cut some off.
struct PatchTarget {
  size_t offset;
  int rows;
  int columns;
};

// `depth` is the input channels, padded with zeros to whole vectors.
struct WinogradKernels {
  // From a panel of [channels][3][3][width] to terms of [36][depth][width].
  void (*transform_weights)(const float* panel, size_t channels, size_t depth, size_t width,
                            float* terms);

  // Writes terms of [36][depth]. Gives false for a NaN or an infinity, and may for huge numbers.
  bool (*transform_patch)(const PatchSource& source, size_t channels, size_t depth, float* terms);

  // multiply[v - 1][p - 1] is for a panel of v vectors, and for p patches whose terms lie `stride`
  // apart, with p up to the tier's dot_pixels[v - 1]:
  //   sums[patch][t][c] = sum over k < depth of terms[patch][t][k] * weights[t][k][c]
  void (*multiply[kMaxTermVectors][kMaxDotPixels])(const float* terms, size_t stride, size_t depth,
                                                   const float* weights, float* sums);

  // From sums of [patches][36][width] to `channels` of the results, whose rows are `row` apart.
  void (*finish_patches)(const float* sums, size_t width, size_t channels,
                         const PatchTarget* targets, size_t patches, size_t row,
                         const Finish& finish);
};

// Each is defined only in a build for its architecture.
extern const WinogradKernels kScalarWinograd;
extern const WinogradKernels kSse2Winograd;
extern const WinogradKernels kAvx2Winograd;
extern const WinogradKernels kAvx512Winograd;
extern const WinogradKernels kNeonWinograd;

}  // namespace twite::cpu
