// The table of one tier's 16-bit kernels. The rules of kernels/kernels.h hold for them too.
#pragma once

#include <cstdint>

#include "backends/cpu/kernels/kernels.h"

namespace twite::cpu {

using Half = uint16_t;  // The bits of a bfloat16 or a float16, as the tier has it.

// A product's depth is padded with zeros to a multiple of this.
inline constexpr int64_t kHalfSteps = 8;
// The most depth of one call. With less the output would be passed over too often, and with more a
// block of rows would leave the level 2 cache.
inline constexpr int64_t kHalfChunk = 512;
// From one pixel's rounded inputs to the next one's. The extra line takes what `round` writes too
// much, and spreads the rows over the cache's sets.
inline constexpr int64_t kHalfRow = kHalfChunk + 32;
// The most products that are added up in float16. The error of such a sum grows with the root of
// its length, and widening it costs as much as 6 more products.
inline constexpr int64_t kHalfRun = 64;

// For each pixel p and column c: out[p][c] = sum over k < depth of rows[p][k] * weights[k][c].
struct HalfArgs {
  const Half* rows;
  size_t depth;
  const Half* weights;  // A panel of whole vectors, in the order that `pack` gives.
  // What is needed next, and is fetched meanwhile: for each tile, a quarter of the panel's bytes.
  // Addresses are integers, since they may pass the end, where a prefetch is harmless.
  uintptr_t ahead;
  uintptr_t ahead_end;
  size_t tiles;     // How many tiles of pixels to do, one after another.
  size_t columns;   // How many of the panel's exist. The last vector has at least one.
  bool accumulate;  // Whether the sums are added to what `out` holds.
  Finish finish;
};
using HalfKernel = void (*)(const HalfArgs&);
inline constexpr int kMaxHalfVectors = 4;
inline constexpr int kMaxHalfPixels = 12;

struct HalfKernels {
  const char* name;
  int lanes;  // Columns in a vector.
  // With less depth, rounding the input costs more than the product saves.
  int least_depth;

  // multiply[v - 1][p - 1] makes tiles of p pixels by v vectors, for p up to pixels[v - 1].
  int pixels[kMaxHalfVectors];
  HalfKernel multiply[kMaxHalfVectors][kMaxHalfPixels];

  // rows[p][k] = pixels[p][offset + k], for p < count and k < depth. It may write 31 more.
  void (*round)(const float* const* pixels, size_t count, size_t offset, size_t depth, Half* rows);

  // Fills one vector of a panel that is `width` columns wide, from its column `column` on, with
  // weights[k][c] = from[steps[k] + c]. The columns past `columns` become zeros.
  void (*pack)(const float* from, const size_t* steps, size_t depth, size_t columns, Half* panel,
               size_t column, size_t width);
};

// Each is defined only in a build for its architecture.
extern const HalfKernels kAvx512Bf16Kernels;
extern const HalfKernels kFp16Kernels;

}  // namespace twite::cpu
