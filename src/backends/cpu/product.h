// The product of pixels and packed weights, blocked for the caches and cut into tasks. It is matmul
// with a constant, convolution other than depthwise, and each phase of a transposed one. Where
// packing all weights first would not pay, a StridedProduct takes its place.
#pragma once

#include "backends/cpu/epilogue.h"
#include "backends/cpu/geometry.h"
#include "backends/cpu/packing.h"

namespace twite::cpu {

// Runs one panel, `vectors` wide, over `pixels` of the table. It sets `args.tiles`, and spoils
// `args`. With `args.steps`, it takes the strided kernels.
void multiply_panel(const Kernels& kernels, DotArgs& args, int64_t vectors, int64_t pixels);

class Product {
 public:
  struct Operands {
    const float* x;
    const float* packed;
    Destination destination;
  };

  Product(const Kernels& kernels, const Packing& packing, const Geometry& geometry, int threads,
          ScratchLayout& scratch);

  void run(const Operands& operands, std::byte* scratch, Team& team) const;

 private:
  struct Block;

  void choose_blocks(int threads);
  int64_t tasks() const { return column_split_.tasks * pixel_split_.tasks; }
  void run_task(const Operands& operands, int64_t task, std::byte* scratch, int worker) const;
  void run_block(const Operands& operands, const Block& block) const;

  const Kernels* kernels_;
  Packing packing_;
  Geometry geometry_;
  bool whole_rows_;  // Whether a row of the window is one tap.
  int64_t taps_;
  int64_t tile_;             // Pixels in a register tile.
  int64_t block_tiles_ = 1;  // The most that meet one panel in a row.
  int64_t group_panels_;
  Split pixel_split_;   // Over tiles.
  Split column_split_;  // Over the panels of all groups.
  std::vector<float> zeros_;
  ScratchSlot<const float*> table_;
  ScratchSlot<float> pieces_;
};

}  // namespace twite::cpu
