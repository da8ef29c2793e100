// A convolution that is compiled for Winograd's method, and its step.
#pragma once

#include "backends/cpu/epilogue.h"
#include "backends/cpu/packing.h"
#include "backends/cpu/winograd/patches.h"

namespace twite::cpu {

// The weights' terms are four times as large as a 3x3 window's weights. So all but the smallest
// layers hold plain weights, and make the terms of one chunk at a time in the level 1 cache. That
// costs as much as two or three more patches do, and spares memory, its bandwidth and the load.
struct WinogradLayer {
  const Kernels& kernels;
  const WinogradKernels& winograd;
  const WinogradForm& form;
  Window window;
  Epilogue epilogue;
  // Of all groups. Narrow groups are joined, and the last of the joined ones may be cut short.
  int64_t inputs;
  int64_t outputs;
  Packing packing;    // With `holds_terms`, it has one chunk, and the terms are its taps.
  WeightOrder order;  // A transposed convolution's is by input, with the taps in reverse.
  bool holds_terms = false;
  std::shared_ptr<const Buffer> weights;  // Null for those that train, which each run packs.

  bool spreads_rows() const { return !epilogue.residual; }
  int64_t panels() const { return packing.padded_outputs / kTermPanel; }
};

// Calls take(first term, how many, their planes) for all terms of the window's planes of `floats`.
// `room` has term_room() such planes.
void for_weight_terms(const WinogradForm& form, const float* planes, int64_t floats, float* room,
                      FunctionRef<void(int, int, const float*)> take);
inline int64_t term_room(const WinogradForm& form) { return form.columns + 2; }

// Takes a block of patches at a time through all three stages, so that terms stay in the cache.
// No result depends on the blocks, and so none on the number of threads.
class WinogradStep final : public Step {
 public:
  WinogradStep(const WinogradLayer& layer, const BindContext& context);

  ScratchSize scratch_size() const override { return scratch_.size(); }
  void run(const RunContext& context) const override;

 private:
  struct Block;

  void start(Block& block, int64_t index) const;
  void transform(const RunContext& context, Block& block, int64_t begin, int64_t end,
                 int worker) const;
  void multiply(const RunContext& context, const Block& block, int64_t panel, int worker) const;
  void multiply_terms(TermProduct& args, int64_t patches, int64_t vectors) const;
  void finish(const Block& block, int64_t begin, int64_t end, const Destination& destination) const;

  const WinogradLayer& layer_;
  PatchGrid grid_;
  Split blocks_;         // Of the patches.
  Split tasks_;          // Of the blocks of all groups.
  bool shared_ = false;  // Whether all threads work on one block at a time.
  TermLayout layout_;
  int64_t sum_stride_;
  ScratchLayout scratch_;
  ScratchSlot<float> packed_;
  ScratchSlot<float> terms_;
  ScratchSlot<float> sums_;  // Of one panel, and before that room for a copy of a patch.
  ScratchSlot<float> room_;
};

}  // namespace twite::cpu
