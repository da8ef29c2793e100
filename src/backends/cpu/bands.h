// Near an image's top and bottom, whole rows of a window are padding. A block of pixels is cut into
// bands that leave those out, which saves a twelfth of a 3x3 convolution on a map of 8 by 8.
#pragma once

#include <array>
#include <span>

#include "backends/cpu/geometry.h"

namespace twite::cpu {

class Bands {
 public:
  // Some of the block's pixels, and the taps that they need.
  struct Band {
    size_t first;
    size_t pixels;
    size_t first_tap;
    size_t end_tap;
  };

  // For the `count` output pixels from `first` on. The window has `taps`, row by row. A band is no
  // shorter than a register tile of `tile` pixels, unless it is the only one.
  Bands(const Geometry& geometry, int64_t taps, int64_t first, int64_t count, int64_t tile);

  int64_t pixels() const { return pixels_; }
  // Whether nothing is left out. There are then no bands.
  bool is_whole() const { return count_ == 0; }
  std::span<const Band> all() const { return {bands_.data(), count_}; }
  const Band& longest() const { return bands_[longest_]; }

 private:
  void append(const Band& row, size_t shortest);

  int64_t pixels_;
  size_t count_ = 0;
  size_t longest_ = 0;
  std::array<Band, 8> bands_{};
};

}  // namespace twite::cpu
