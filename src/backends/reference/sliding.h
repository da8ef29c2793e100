// A Window bound to sizes. It slides over an image, and each of its positions is one pixel of
// another: the operand and the result of a Conv or a Pool, and the reverse for ConvTranspose.
#pragma once

#include "backends/backend.h"

namespace twite::reference {

class Sliding {
 public:
  // Both shapes are [batch, spatial..., channels]. Pixels are counted through the whole batch.
  Sliding(const Window& window, const BindContext& context, const Dims& image,
          const Dims& positions);

  int64_t taps() const { return taps_; }
  int64_t positions() const { return positions_; }
  int64_t pixels_in_image() const { return pixels_in_image_; }

  // Calls body(tap, pixel) for each tap of the kernel that lies on the image, in row-major order.
  void for_each_tap(int64_t position, FunctionRef<void(int64_t tap, int64_t pixel)> body) const;

  // The taps that lie on the image or its padding.
  int64_t taps_with_padding(int64_t position) const;

 private:
  static constexpr int kAxes = 3;  // A window with fewer gets axes of size 1 in front.

  struct Axis {
    int64_t image = 1;
    int64_t positions = 1;
    int64_t kernel = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t pad_begin = 0;
    int64_t pad_end = 0;
  };

  Axis axes_[kAxes];
  int64_t taps_;
  int64_t positions_;
  int64_t pixels_in_image_;
};

}  // namespace twite::reference
