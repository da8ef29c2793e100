// How a product of floats is cut into blocks of pixels and into tasks, and the blocks' tables.
#pragma once

#include "backends/cpu/geometry.h"
#include "backends/cpu/packing.h"
#include "backends/cpu/work.h"
#include "base/budget_vector.h"

namespace twite::cpu {

// Makes the tables of geometry.h. With few channels, a whole row of the window is one tap.
class BlockTables {
 public:
  BlockTables(const Packing& packing, const Geometry& geometry);

  const Geometry& geometry() const { return geometry_; }
  bool has_whole_rows() const { return whole_rows_; }
  int64_t taps() const { return taps_; }
  // The floats of a tap, for a chunk of this many channels.
  int64_t tap_depth(int64_t depth) const {
    return whole_rows_ ? depth * geometry_.width().kernel : depth;
  }

  // Comes before fill(), which may then be given so many pixels.
  void reserve(int64_t pixels, int threads, ScratchLayout& scratch);

  // The table for `count` output pixels from `first` on.
  const float* const* fill(const float* x, int64_t first, int64_t count, TableRoom& room,
                           const Scratch& scratch, int worker) const;

 private:
  Geometry geometry_;
  bool whole_rows_;
  int64_t taps_;
  BudgetVector<float> zeros_;
  ScratchSlot<const float*> table_;
  ScratchSlot<float> pieces_;
};

class ProductCuts {
 public:
  // A register tile has `tile` pixels, and a block about `block` at most. With `prepares_pixels`,
  // each task pays for every pixel that it meets, so the panels are cut no finer than needed.
  ProductCuts(const Packing& packing, const BlockTables& tables, int64_t lanes, int64_t tile,
              int64_t block, int threads, bool prepares_pixels = false);

  int64_t block_pixels() const { return block_tiles_ * tile_; }
  int64_t tasks() const { return panels_.tasks * tiles_.tasks; }
  // Among the panels of all groups.
  int64_t first_panel(int64_t task) const { return panels_.begin(task / tiles_.tasks); }
  int64_t end_panel(int64_t task) const { return panels_.end(task / tiles_.tasks); }

  // Calls body(first pixel, count) for each block of the task. Its outputs are evenly spaced.
  template <class Body>
  void for_blocks(int64_t task, const Body& body) const {
    const int64_t part = task % tiles_.tasks;
    const int64_t first_tile = tiles_.begin(part);
    const int64_t tiles = tiles_.end(part) - first_tile;
    const int64_t end = std::min((first_tile + tiles) * tile_, pixels_);
    const int64_t most = ceil_div(tiles, ceil_div(tiles, block_tiles_)) * tile_;
    for (int64_t first = first_tile * tile_; first < end;) {
      int64_t count = std::min(most, end - first);
      if (row_ != 0) count = std::min(count, row_ - first % row_);
      body(first, count);
      first += count;
    }
  }

 private:
  int64_t pixels_;
  int64_t row_;  // Its pixels if the outputs have gaps, and otherwise 0.
  int64_t tile_;
  int64_t block_tiles_;  // The most that meet one panel in a row.
  Split tiles_;
  Split panels_;
};

}  // namespace twite::cpu
