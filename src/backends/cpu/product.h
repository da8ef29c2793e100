// The product of pixels and packed weights, blocked for the caches and cut into tasks. It is matmul
// with a constant, convolution other than depthwise, and each phase of a transposed one. Where
// packing all weights first would not pay, a StridedProduct takes its place.
#pragma once

#include "backends/cpu/epilogue.h"
#include "backends/cpu/product_blocks.h"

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

  // Pixels of the result are `pitch` apart, or with 0 follow one another.
  Product(const Kernels& kernels, const Packing& packing, const Geometry& geometry, int threads,
          ScratchLayout& scratch, int64_t pitch = 0);

  void run(const Operands& operands, const Scratch& scratch, Team& team) const;

 private:
  struct Block;

  void run_block(const Operands& operands, const Block& block) const;

  const Kernels* kernels_;
  Packing packing_;
  int64_t pitch_;
  BlockTables tables_;
  int64_t tile_;  // Pixels in a register tile.
  ProductCuts cuts_;
};

}  // namespace twite::cpu
