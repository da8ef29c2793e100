// A product of bytes, block by block. A block's strip is made once, and stays in the cache while
// every panel passes over it.
#pragma once

#include "backends/cpu/epilogue.h"
#include "backends/cpu/int8_product/cuts.h"
#include "backends/cpu/int8_product/requantization.h"

namespace twite::cpu::int8_product {

// The scales and zero points of an input that has no constant grid. An output pixel has the entry
// pixel / each % count.
struct InputGrids {
  const float* scales = nullptr;
  const uint8_t* zero_points = nullptr;
  int64_t each = 1;
  int64_t count = 1;
};

class Blocks {
 public:
  struct Operands {
    const uint8_t* x;
    InputGrids grids;
    uint8_t* bytes;      // Of the result, whatever its type.
    Destination floats;  // The bias is in the requantization.
  };

  Blocks(const Table& table, const Kernels& kernels, const Panels& panels,
         const Requantization& requantization, const Geometry& geometry, int64_t pitch, int threads,
         ScratchLayout& scratch);

  void run(const Operands& operands, const Scratch& scratch, Team& team) const;

 private:
  struct Task;
  struct Panel;
  struct Run;

  uint8_t spread_grids(const Task& task, int64_t first_pixel, size_t pixels) const;
  void run_block(const Task& task, const Block& block) const;
  void multiply(const Task& task, const Panel& panel, Windows windows, const Run& run) const;
  void finish(const Task& task, const Panel& panel, const Run& run) const;

  const Table* table_;
  const Kernels* kernels_;
  const Panels* panels_;
  const Requantization* requantization_;
  Geometry geometry_;
  int64_t pitch_;  // From one pixel of the result to the next.
  Cuts cuts_;
  bool paired_ = false;
  bool centers_ = false;
  size_t ahead_step_ = 0;
  size_t ahead_for_pixel_ = 0;  // Of the next panel, so that each run fetches its own part.
  size_t rarity_ = 0;  // That overflows must have for doubled tiles to pay, or 0 if they never do.
  Strip strip_;
  ScratchSlot<std::byte> strip_room_;
  ScratchSlot<uint32_t> terms_;
  ScratchSlot<int16_t> wide_panel_;
  ScratchSlot<uint32_t> sums_;
  ScratchSlot<uint32_t> x_zeros_;
  ScratchSlot<float> scales_;
  ScratchSlot<Overflow> overflows_;
  ScratchSlot<uint32_t> slots_;
  ScratchSlot<uint32_t> mended_;
};

}  // namespace twite::cpu::int8_product
