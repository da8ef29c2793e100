// An image with its padding written out, so that every window has the same shape in memory, and all
// of them together are a matrix for a StridedProduct. An image that needs no padding is not copied.
#pragma once

#include "backends/cpu/geometry.h"
#include "backends/cpu/walk.h"

namespace twite::cpu {

class PaddedImage {
 public:
  // Whether the copy would be large, and far larger than the image and all its windows.
  static bool is_wasteful(const Geometry& geometry);

  // No pad is negative.
  PaddedImage(const Geometry& geometry, int threads, ScratchLayout& scratch);

  const float* make(const float* image, const Scratch& scratch, Team& team) const;

  // From the image to the first pixel of each window.
  Walk windows() const;
  // From there to its elements, over this many channels: in the order of memory, and of weights.
  Walk taps_then_channels(int64_t channels) const;
  Walk channels_then_taps(int64_t channels) const;

 private:
  Walk::Axis taps(int axis) const;

  Geometry geometry_;
  std::array<int64_t, 3> sizes_{};
  std::array<int64_t, 3> strides_{};
  int64_t image_floats_ = 0;
  bool copies_ = false;
  Split split_;  // Over planes.
  ScratchSlot<float> copy_;
};

}  // namespace twite::cpu
