// A depthwise convolution in strips of columns. depthwise_columns/kernels.h says why.
#pragma once

#include "backends/cpu/depthwise_columns/kernels.h"
#include "backends/cpu/epilogue.h"
#include "backends/cpu/geometry.h"
#include "base/cpu.h"

namespace twite::cpu {

class DepthwiseColumns {
 public:
  // Absent where no kernel fits the tier, the window or the sizes.
  static std::optional<DepthwiseColumns> of(Isa isa, const Kernels& kernels,
                                            const Geometry& geometry, int threads);

  void run(const float* x, const float* weights, const Destination& destination, Team& team) const;

 private:
  DepthwiseColumns(const ColumnsKernel& kernel, const Kernels& kernels, const Geometry& geometry,
                   int threads);

  const ColumnsKernel* kernel_;
  const Kernels* kernels_;
  Geometry geometry_;
  Split bands_;  // Of an image's rows.
  Split tasks_;  // Of the bands of all images.
};

}  // namespace twite::cpu
