// How a product of bytes is cut into blocks of pixels, and those and the panels into tasks.
#pragma once

#include "backends/cpu/int8_product/strip.h"
#include "backends/cpu/work.h"

namespace twite::cpu::int8_product {

class Cuts {
 public:
  Cuts(const Table& table, const PanelLayout& layout, const Geometry& geometry, int threads,
       bool wide_results);

  // Of the largest block.
  int64_t rows() const { return whole_rows_ ? block_units_ : 1; }
  int64_t columns() const { return whole_rows_ ? width_ : std::min(block_units_ * unit_, width_); }

  int64_t tasks() const { return units_.tasks * panels_.tasks; }
  // Among the panels of all groups.
  int64_t first_panel(int64_t task) const { return panels_.begin(task / units_.tasks); }
  int64_t end_panel(int64_t task) const { return panels_.end(task / units_.tasks); }

  template <class Body>
  void for_blocks(int64_t task, const Body& body) const {
    const int64_t part = task % units_.tasks;
    const int64_t first = first_unit(part);
    int64_t line = first / line_units_;
    int64_t at = first % line_units_;
    for (int64_t left = first_unit(part + 1) - first; left > 0; ++line, at = 0) {
      const int64_t plane = whole_rows_ ? line : line / height_;
      Block block{plane / depth_, plane % depth_, whole_rows_ ? 0 : line % height_, 0, 1, width_};
      const int64_t end = std::min(at + left, line_units_);
      left -= end - at;
      for (; at < end; at += block_units_) {
        const int64_t units = std::min(block_units_, end - at);
        if (whole_rows_) {
          block.y = at;
          block.rows = units;
        } else {
          block.x = at * unit_;
          block.columns = std::min(units * unit_, width_ - block.x);
        }
        body(block);
      }
    }
  }

 private:
  // Unlike Split::begin, this spreads the longer tasks over the threads.
  int64_t first_unit(int64_t part) const {
    return part * (units_.items / units_.tasks) +
           part * (units_.items % units_.tasks) / units_.tasks;
  }

  int64_t depth_;  // These three are the output's.
  int64_t height_;
  int64_t width_;
  // Pixels go by units, and a block is some units of one line. Either a unit is a row and a line is
  // a plane, or a unit is a few pixels and a line is a row.
  bool whole_rows_ = false;
  int64_t unit_ = 1;  // In pixels.
  int64_t line_units_ = 1;
  int64_t block_units_ = 1;
  Split units_;
  Split panels_;
};

}  // namespace twite::cpu::int8_product
