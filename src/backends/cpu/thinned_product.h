// A product of the backward pass, without the units that are silent for the whole batch.
//
// Training with ReLU kills units, in Q-learning most of a layer. Each is a column of zeros in the
// layer's result and in its gradient. Where enough are, the other columns are copied together, and
// a smaller product runs on those.
#pragma once

#include <vector>

#include "backends/cpu/strided_product.h"

namespace twite::cpu {

class ThinnedProduct {
 public:
  // The operand `a` is [examples][units], densely.
  struct Layout {
    int64_t examples = 0;
    int64_t units = 0;
    int64_t columns = 0;
    bool units_are_rows = false;  // Of the result. Otherwise they are summed over.
    bool b_by_column = false;
  };

  static bool may_pay(const Layout& layout);

  ThinnedProduct(const Kernels& kernels, const Layout& layout, int threads);

  ScratchSize scratch_size() const { return scratch_size_; }

  // Does nothing, and gives false, if too few units are silent. Where they are the result's rows,
  // the destination may have no epilogue.
  bool run(const StridedProduct::Operands& operands, const Scratch& scratch, Team& team) const;

 private:
  using Units = std::span<const int32_t>;

  Units live_units(const float* a, int64_t examples, const Scratch& scratch) const;
  void spread_rows(Units live, float* out) const;

  const Kernels* kernels_;
  Layout layout_;
  int64_t grain_;
  std::vector<StridedProduct> products_;  // For one grain of units, for two, and so on.
  ScratchSlot<float> bounds_;
  ScratchSlot<int32_t> live_;
  ScratchSlot<float> a_;
  ScratchSlot<float> b_;
  ScratchSize scratch_size_;
};

}  // namespace twite::cpu
