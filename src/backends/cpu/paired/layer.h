// A product that is compiled for pairs, and its step.
#pragma once

#include "backends/cpu/epilogue.h"
#include "backends/cpu/paired/kernels.h"
#include "backends/cpu/product.h"

namespace twite::cpu {

struct PairedLayer {
  const Kernels& kernels;
  const PairedKernels& paired;
  std::optional<Window> window;  // Absent for a matmul.
  Epilogue epilogue;
  Packing packing;
  // The packed weights, each chunk's scales, and last a 1 if every chunk could be balanced.
  std::shared_ptr<const Buffer> weights;

  bool spreads_rows() const { return !epilogue.residual; }
  static bool takes_strips() { return true; }
  int64_t floats() const { return scales_offset(round_up(packing.inputs, packing.chunk)) + 1; }

  // Of the chunk that starts at `input`.
  template <class Float>
  PairedScales<Float> scales(Float* all, int64_t input) const {
    Float* columns = all + scales_offset(input);
    return {columns + 2 * packing.padded_outputs, columns, columns + packing.padded_outputs};
  }

  int64_t scales_offset(int64_t input) const {
    const int64_t each = 2 * packing.padded_outputs + packing.chunk * packing.taps;
    return packing.floats() + input / packing.chunk * each;
  }
};

class PairedStep final : public Step {
 public:
  PairedStep(const PairedLayer& layer, const BindContext& context);

  ScratchSize scratch_size() const override { return scratch_.size(); }
  void run(const RunContext& context) const override;

 private:
  void run_block(const RunContext& context, int64_t first, int64_t count, int64_t begin,
                 int64_t end, int worker) const;
  void multiply(PairedProduct args, int64_t vectors, int64_t pixels) const;
  void multiply_lone(const PairedPixels& pixel, int64_t input, int64_t begin, int64_t end,
                     const Destination& destination) const;

  const PairedLayer& layer_;
  int64_t pitch_;
  ScratchLayout scratch_;
  BlockTables tables_;
  ProductCuts cuts_;
  ScratchSlot<float> lines_;
  ScratchSlot<float> of_pixels_;
  ScratchSlot<float> room_;
};

}  // namespace twite::cpu
