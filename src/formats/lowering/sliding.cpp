#include "formats/lowering/sliding.h"

#include "graph/make.h"

namespace twite::lowering {

Value places(Builder& builder, const std::vector<Sliding>& axes, int axis, const Size& size) {
  const auto rank = static_cast<int>(axes.size());
  const Sliding& along = axes[axis];
  const Value within = make::iota(builder, along.kernel) * make::size(builder, along.dilation);
  const Value start = make::iota(builder, along.count(size)) * make::size(builder, along.stride);
  return make::along_axis(within, axis, rank * 2) + make::along_axis(start, rank + axis, rank * 2);
}

Value fold_windows(Value x, const Shape& image, const std::vector<Sliding>& window) {
  Builder& builder = x.builder();
  Shape block;
  for (const Sliding& along : window) block.push_back(along.kernel);
  const Size batch = x.size(0);
  const Size channels = floor_div(x.size(1), product(block));

  Shape padded{batch, channels};
  Size windows = 1;
  Value targets = make::size(builder, 0);
  for (int axis = 0; axis < std::ssize(image); ++axis) {
    padded.push_back(image[axis] + window[axis].pad_begin + window[axis].pad_end);
    windows = windows * window[axis].count(image[axis]);
    targets =
        targets * make::size(builder, padded.back()) + places(builder, window, axis, image[axis]);
  }
  builder.require_equal(x.size(2), windows, "the number of blocks does not fit the image");

  const Size count = product(block) * windows;
  const Value zeros = make::broadcast(make::scalar_like(x, 0),
                                      {batch, channels, product(std::span(padded).subspan(2))});
  Value y = builder.add(
      op::Scatter{2, false, op::Scatter::Combine::kAdd},
      {zeros, make::reshape(targets, {count}), make::reshape(x, {batch, channels, count})});
  y = make::reshape(y, padded);
  for (int axis = 0; axis < std::ssize(image); ++axis) {
    y = make::slice(y, 2 + axis, window[axis].pad_begin, image[axis]);
  }
  return y;
}

}  // namespace twite::lowering
