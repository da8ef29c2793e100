// A layer whose weights are held in 16 bits, and the step that runs it.
#pragma once

#include <optional>

#include "backends/cpu/epilogue.h"
#include "backends/cpu/geometry.h"
#include "backends/cpu/half_product/kernels.h"
#include "base/budget_vector.h"

namespace twite::cpu {

// The product's depth is the window's taps one after another, each with a group's input channels.
// The weights are [group][chunk of the depth][panel of columns], and are read from start to end.
struct HalfLayer {
  const Kernels& kernels;
  const HalfKernels& half;
  Epilogue epilogue;
  std::optional<Window> window;  // None for a MatMul.
  int64_t groups = 1;
  int64_t inputs = 0;  // For each group, as are the outputs.
  int64_t outputs = 0;
  int64_t taps = 1;
  std::shared_ptr<const Buffer> weights;

  static bool takes_strips() { return true; }
  int64_t depth() const { return inputs * taps; }
  int64_t padded_depth() const { return round_up(depth(), kHalfSteps); }
  int64_t vectors() const { return ceil_div(outputs, half.lanes); }
  int64_t halves() const { return element_count({groups, padded_depth(), vectors(), half.lanes}); }

  // The depth of each chunk but the last.
  int64_t chunk() const {
    return round_up(ceil_div(depth(), ceil_div(depth(), kHalfChunk)), kHalfRun);
  }
  // Over the vectors. Panels differ in width by one vector at most, so none is left very narrow.
  Split panels() const { return {vectors(), ceil_div(vectors(), kMaxHalfVectors)}; }
  // Where a panel lies that starts at step `first`, has `steps`, and starts at vector `vector`.
  int64_t offset(int64_t group, int64_t first, int64_t steps, int64_t vector) const {
    return ((group * padded_depth() + first) * vectors() + vector * steps) * half.lanes;
  }
};

// Reads, rounds and packs a constant piece by piece, or finds it packed already. It is [groups *
// outputs][inputs][taps], or with `by_input` [inputs][outputs]. Null if `dtype` cannot hold it.
std::shared_ptr<const Buffer> pack_halves(const HalfLayer& layer, DType dtype, bool by_input,
                                          const Constant& weights, const CompileContext& context);

class HalfStep final : public Step {
 public:
  HalfStep(const HalfLayer& layer, const BindContext& context);

  ScratchSize scratch_size() const override { return scratch_.size(); }
  void run(const RunContext& context) const override;

 private:
  struct Block;

  void choose_blocks(int threads);
  void run_block(const RunContext& context, int64_t index, int worker) const;
  void round_chunk(const Block& block, int64_t first, int64_t steps) const;

  const HalfLayer& layer_;
  Geometry geometry_;
  Split panels_;
  int64_t chunk_;
  int64_t tile_;        // Pixels in the tallest tile of the widest panel.
  Split pixel_split_;   // Over tiles.
  Split column_split_;  // Over a group's panels.
  Split tasks_;         // Over the blocks that those two and the groups make.
  BudgetVector<float> zeros_;
  ScratchLayout scratch_;
  ScratchSlot<const float*> table_;
  ScratchSlot<Half> rows_;
};

}  // namespace twite::cpu
