// Depthwise kernels that slide down a strip of columns, under the rules of kernels/kernels.h.
//
// Three rows of an image are more than the level 1 cache holds, so a kernel that goes along rows
// fetches each input three times, and that sets its pace. These fetch each once, and keep the sums
// of the rows that it belongs to in registers. That takes 32 registers, each a whole cache line.
#pragma once

#include "backends/cpu/kernels/kernels.h"

namespace twite::cpu {

// One strip of one image. Weights are those of DepthwiseArgs, and there is a vector of channels at
// least. No more than half a window may hang over either side of the image.
struct ColumnsArgs {
  const float* image;
  ptrdiff_t height;
  ptrdiff_t width;
  size_t channels;
  ptrdiff_t top;  // Of the first window. It and `left` may be negative.
  ptrdiff_t left;
  size_t rows;  // Of results.
  const float* weights;
  Finish finish;      // At the strip's first result.
  size_t row_stride;  // Of the results.
};

struct ColumnsKernel {
  int window;  // Along both axes, as is the stride.
  int stride;
  int columns;  // Of results.
  void (*run)(const ColumnsArgs&);
};
inline constexpr int kColumnsKernels = 6;

struct ColumnsKernels {
  ColumnsKernel all[kColumnsKernels];
};
extern const ColumnsKernels kAvx512Columns;  // Only in a build for x86-64.

}  // namespace twite::cpu
