// Windows for tests, and images that they fit.
#pragma once

#include "graph/ops.h"
#include "support/tensors.h"

namespace twite::test {

// The same along every axis, and padded by half the kernel.
inline Window square(int64_t kernel, int64_t stride, int rank = 2) {
  const Shape pads(static_cast<size_t>(rank), kernel / 2);
  return {Dims::filled(rank, kernel), Dims::filled(rank, stride), Dims::filled(rank, 1), pads,
          pads};
}

// Some pads are longer than the kernel reaches.
inline Window any_window(Random& random, int rank) {
  Window window;
  for (int axis = 0; axis < rank; ++axis) {
    window.kernel.push_back(random.integer(1, rank == 3 ? 3 : 5));
    window.stride.push_back(random.pick({1, 1, 2, 2, 3}));
    window.dilation.push_back(random.pick({1, 1, 1, 2, 3}));
    window.pad_begin.emplace_back(random.pick({0, 0, 1, 1, 2, 5}));
    window.pad_end.emplace_back(random.pick({0, 0, 1, 1, 2, 5}));
  }
  return window;
}

// [batch, spatial...] that the window fits in, with up to `spare` more pixels along each axis.
inline Dims image_for(Random& random, const Window& window, int64_t spare) {
  Dims image{random.pick({1, 1, 1, 2, 3})};
  for (int axis = 0; axis < window.rank(); ++axis) {
    const auto i = static_cast<size_t>(axis);
    const int64_t pads = (window.pad_begin[i] + window.pad_end[i]).evaluate({});
    const int64_t reach = (window.kernel[axis] - 1) * window.dilation[axis] + 1;
    image.push_back(std::max<int64_t>(1, reach - pads) + random.integer(0, spare));
  }
  return image;
}

}  // namespace twite::test
