// Windows that slide over an image, as lists of places.
#pragma once

#include "graph/builder.h"

namespace twite::lowering {

struct Sliding {
  Size kernel;
  int64_t stride;
  int64_t dilation;
  int64_t pad_begin;
  int64_t pad_end;

  Size count(const Size& size) const {
    return floor_div(size + pad_begin + pad_end - (kernel - 1) * dilation - 1, stride) + 1;
  }
};

// int64 [kernel..., windows...], broadcast: where along `axis` of the padded image each window
// reads for each element of the kernel.
Value places(Builder& builder, const std::vector<Sliding>& axes, int axis, const Size& size);

// Adds the windows x [batch, channels * kernel, windows] up into [batch, channels, image...].
Value fold_windows(Value x, const Shape& image, const std::vector<Sliding>& window);

}  // namespace twite::lowering
