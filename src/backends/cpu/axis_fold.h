// Folding the middle axis of [outer, rows, columns].
#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/work.h"

namespace twite::cpu {

// Many rows are folded in segments, which threads can share. Their length follows from the sizes
// alone, so the result does not depend on the threads.
class AxisFold {
 public:
  // All three sizes are positive.
  AxisFold(const Kernels& kernels, int64_t outer, int64_t rows, int64_t columns, int threads,
           ScratchLayout& scratch);

  // As a FoldKernel. `center` and y are [outer, columns].
  void run(Fold fold, const float* x, const float* center, float scale, float* y,
           const Scratch& scratch, Team& team) const;

 private:
  const Kernels* kernels_;
  int64_t outer_;
  int64_t rows_;
  int64_t columns_;
  int64_t segment_rows_;
  int64_t segments_;
  Split split_;
  ScratchSlot<float> partial_;
};

}  // namespace twite::cpu
