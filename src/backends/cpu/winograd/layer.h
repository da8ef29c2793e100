// A convolution that is compiled for Winograd's method, and its step.
#pragma once

#include "backends/cpu/epilogue.h"
#include "backends/cpu/geometry.h"
#include "backends/cpu/winograd/kernels.h"

namespace twite::cpu {

struct WinogradLayer {
  const Kernels& kernels;
  const WinogradKernels& winograd;
  Window window;
  Epilogue epilogue;
  int64_t inputs;
  int64_t outputs;
  std::shared_ptr<const Buffer> terms;  // Of the weights: [panel][36][depth][column].

  int64_t depth() const { return round_up(inputs, kernels.lanes); }
  int64_t padded_outputs() const { return round_up(outputs, kernels.lanes); }
  int64_t panel() const { return int64_t{kMaxTermVectors} * kernels.lanes; }
  int64_t panels() const { return ceil_div(outputs, panel()); }
  int64_t panel_width(int64_t output) const { return std::min(panel(), padded_outputs() - output); }
  // Where the panel that starts at this output lies.
  int64_t offset(int64_t output) const { return output * kPatchTerms * depth(); }
  int64_t floats() const { return offset(padded_outputs()); }
  // The patches in a register tile.
  int64_t tile() const { return kernels.dot_pixels[panel_width(0) / kernels.lanes - 1]; }
};

// Takes a block of patches at a time through all three stages, so that terms never leave the cache.
// No result depends on the blocks, and so none on the number of threads.
class WinogradStep final : public Step {
 public:
  WinogradStep(const WinogradLayer& layer, const BindContext& context);

  size_t scratch_bytes() const override { return scratch_.bytes(); }
  void run(const RunContext& context) const override;

 private:
  struct Block;

  void transform(const float* image, int64_t first, Block& block) const;
  uint32_t transform_finite(const PatchSource& source, float* room, float* terms) const;
  void multiply(const Block& block, int64_t output, const Destination& destination) const;
  void finish(const Block& block, int64_t begin, int64_t end, const Destination& destination) const;

  const WinogradLayer& layer_;
  Geometry geometry_;
  int64_t down_;  // Patches in an image, along each axis.
  int64_t across_;
  int64_t patch_stride_;  // Between the terms of two patches.
  int64_t block_tiles_ = 1;
  Split tiles_;  // Of the patches, into register tiles.
  Split tile_split_;
  Split panel_split_;
  std::vector<float> zeros_;
  ScratchLayout scratch_;
  ScratchSlot<float> terms_;
  ScratchSlot<float> sums_;
};

}  // namespace twite::cpu
