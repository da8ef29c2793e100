// The kernels of the paired product, under the rules of kernels/kernels.h.
//
// Winograd's inner product gets two terms of a sum from one multiplication and two additions:
//   x u + y v = (x + v) (y + u) - x y - u v
// The sum of x y is the same for all of a pixel's results, and that of u v for all pixels. A core
// with two adders beside its two multipliers is full when a plain term z w goes with each pair, and
// then does three terms in the time of two. So a sum's steps go by threes, and end with plain ones.
//
// The additions would lose whichever of a pixel and a weight is much the smaller. So the weights
// are scaled until every row and column of them is about 1, and each pixel is, too.
#pragma once

#include "backends/cpu/kernels/kernels.h"

namespace twite::cpu {

inline constexpr int kPairedLanes = 16;
inline constexpr int kPairedPanel = 2 * kPairedLanes;
inline constexpr int kPairedTile = 8;
// A block of pixels is [line][pixel][kPairedLine], so a tile reaches them all from one pointer.
inline constexpr int kPairedLine = 3 * kPairedLanes;

// What goes with one chunk of the weights: the weight of step k and column c is
// packed[k][c] * steps[k] * columns[c].
template <class Float>
struct PairedScales {
  Float* steps;
  Float* columns;  // These two are padded to whole vectors.
  Float* pair_sums;
};

// A block's pixels, ready for one chunk.
struct PairedPixels {
  float* lines;
  size_t line_stride;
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
  size_t pixels;
  const float* step_scales;
  float* room;  // For the steps of kPairedTile pixels, unless there is one tap.
};

struct PairedProduct {
  PairedPixels pixels;
  size_t tiles;
  size_t steps;
  const float* weights;  // One panel.
  const float* column_scales;
  const float* column_sums;
  int last_columns;  // How many columns of the last vector exist.
  bool accumulate;   // Whether the sums are added to what `finish.out` holds.
  Finish finish;
  // Memory that will be needed next, as an integer, and how far that moves with each three steps.
  uintptr_t ahead;
  size_t ahead_step;
};

struct PairedKernels {
  // Scales a chunk of [panel][step][column] in place. Gives false, and leaves it spoiled, if it is
  // sparse, whole numbers or not finite.
  bool (*balance)(float* chunk, size_t steps, size_t columns, const PairedScales<float>& scales);
  void (*prepare)(const PairedSource& source, const PairedPixels& pixels);
  // multiply[v - 1][p - 1] makes tiles of p pixels by v vectors.
  void (*multiply[2][kPairedTile])(const PairedProduct&);
};

extern const PairedKernels kAvx512Paired;  // Only in a build for x86-64.

}  // namespace twite::cpu
