// The kernels of the paired product, under the rules of kernels/kernels.h.
//
// Winograd's inner product gets two terms of a sum from one multiplication and two additions:
//   x u + y v = (x + v) (y + u) - x y - u v
// The sum of x y is the same for all of a pixel's results, and that of u v for all pixels. That
// pays on a core with two adders beside its two multipliers. threes.h and halves.h keep all four
// busy.
//
// The additions would lose whichever of a pixel and a weight is much the smaller. So the weights
// are scaled until every row and column of them is about 1, and each pixel is, too.
#pragma once

#include "backends/cpu/kernels/kernels.h"

namespace twite::cpu {

// A panel is two vectors wide.
inline constexpr int kMaxPairedPanel = 32;
inline constexpr int kMaxPairedTile = 8;
// No tier pads a pixel's steps further than to a multiple of this.
inline constexpr int kPairedLine = 48;

// What goes with one chunk of the weights: the weight of step k and column c is
// packed[k][c] * steps[k] * columns[c].
template <class Float>
struct PairedScales {
  Float* steps;
  Float* columns;  // These two are padded to whole vectors.
  Float* pair_sums;
};

// A block's pixels, ready for one chunk. A lone pixel's steps lie one after another.
struct PairedPixels {
  float* lines;
  size_t count;
  float* scales;
  float* pair_sums;
};

// Pixel p's steps are table[t * table_stride + p][offset + k], for each tap t and k < depth.
struct PairedSource {
  const float* const* table;
  size_t table_stride;
  size_t offset;
  size_t taps;
  size_t depth;
  const float* step_scales;
  float* room;  // For the steps of kMaxPairedTile pixels, unless there is one tap.
};

struct PairedProduct {
  PairedPixels pixels;
  size_t steps;
  const float* weights;  // One panel.
  const float* column_scales;
  const float* column_sums;
  int last_columns;  // How many columns of the last vector exist.
  bool accumulate;   // Whether the sums are added to what `finish.out` holds.
  Finish finish;
  uintptr_t ahead;  // The panel that is needed next, as an integer.
};

struct PairedKernels {
  int64_t tile;  // The most pixels in a register tile.
  // Scales a chunk of [panel][step][column] in place. Gives false, and leaves it spoiled, if it is
  // sparse, whole numbers or not finite.
  bool (*balance)(float* chunk, size_t steps, size_t columns, const PairedScales<float>& scales);
  void (*prepare)(const PairedSource& source, const PairedPixels& pixels);
  void (*multiply[2])(const PairedProduct&);  // For a panel of one vector, and of two.
};

// Only in a build for x86-64.
extern const PairedKernels kAvx2Paired;
extern const PairedKernels kAvx512Paired;

}  // namespace twite::cpu
