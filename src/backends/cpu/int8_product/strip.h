// The input of a block of pixels, as the tiles read it: with its padding written out, and in the
// tier's elements. Every block's strip has one shape, so where each window and each of its runs
// begins is worked out once, at bind, and the tiles meet no border.
#pragma once

#include <vector>

#include "backends/cpu/geometry.h"
#include "backends/cpu/int8_product/panels.h"

namespace twite::cpu::int8_product {

// Output pixels of one plane: whole rows, or a part of one row.
struct Block {
  int64_t image;
  int64_t z;
  int64_t y;
  int64_t x;
  int64_t rows;
  int64_t columns;
};

class Strip {
 public:
  Strip() = default;
  // For blocks of at most this size. With `as_is`, the input's bytes can be the tier's elements.
  Strip(const Table& table, const PanelLayout& layout, const Geometry& geometry, int64_t rows,
        int64_t columns, bool as_is);

  // The room that make() needs.
  int64_t bytes() const { return bytes_; }

  // The windows of the block's pixels, for the first group.
  Windows make(const Block& block, const uint8_t* x, uint8_t flip, uint8_t padding,
               std::byte* room) const;

 private:
  enum class Kind : uint8_t {
    kInPlace,  // The input itself.
    kRegion,   // All that lies between the block's first tap and its last.
    kTaps,     // Each window on its own, where strides or dilations skip most of the region.
  };

  const uint8_t* plane(const uint8_t* x, int64_t image, int64_t z) const;
  void copy_region(const Block& block, const uint8_t* x, ConvertArgs args) const;
  void copy_taps(const Block& block, const uint8_t* x, ConvertArgs args) const;

  const Table* table_ = nullptr;
  Geometry geometry_;
  Kind kind_ = Kind::kInPlace;
  int64_t element_bytes_ = 1;
  int64_t row_stride_ = 0;  // In elements.
  int64_t plane_stride_ = 0;
  int64_t bytes_ = 0;
  size_t run_depth_ = 0;
  std::vector<size_t> pixels_;
  std::vector<size_t> runs_;
};

}  // namespace twite::cpu::int8_product
