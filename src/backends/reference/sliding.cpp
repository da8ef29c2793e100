#include "backends/reference/sliding.h"

#include "base/checked.h"

namespace twite::reference {

Sliding::Sliding(const Window& window, const BindContext& context, const Dims& image,
                 const Dims& positions)
    : taps_(element_count(window.kernel)),
      positions_(element_count(positions, 0, positions.size() - 1)),
      pixels_in_image_(element_count(image, 1, image.size() - 1)) {
  const Dims pad_begin = context.evaluate(window.pad_begin);
  const Dims pad_end = context.evaluate(window.pad_end);
  for (int i = 0; i < window.rank(); ++i) {
    axes_[kAxes - window.rank() + i] = {image[1 + i],     positions[1 + i],   window.kernel[i],
                                        window.stride[i], window.dilation[i], pad_begin[i],
                                        pad_end[i]};
  }
}

void Sliding::for_each_tap(int64_t position, FunctionRef<void(int64_t, int64_t)> body) const {
  int64_t start[kAxes];  // Where tap 0 lies.
  int64_t first[kAxes];  // The taps from `first` to before `last` lie on the image.
  int64_t last[kAxes];
  for (int i = kAxes - 1; i >= 0; --i) {
    const Axis& axis = axes_[i];
    start[i] = position % axis.positions * axis.stride - axis.pad_begin;
    first[i] = std::max<int64_t>(0, ceil_div(-start[i], axis.dilation));
    last[i] = std::min(axis.kernel, ceil_div(axis.image - start[i], axis.dilation));
    if (first[i] >= last[i]) return;
    position /= axis.positions;
  }
  const int64_t batch = position;
  const auto at = [&](int i, int64_t tap) { return start[i] + tap * axes_[i].dilation; };
  for (int64_t z = first[0]; z < last[0]; ++z) {
    for (int64_t y = first[1]; y < last[1]; ++y) {
      for (int64_t x = first[2]; x < last[2]; ++x) {
        const int64_t pixel = (at(0, z) * axes_[1].image + at(1, y)) * axes_[2].image + at(2, x);
        body((z * axes_[1].kernel + y) * axes_[2].kernel + x, batch * pixels_in_image_ + pixel);
      }
    }
  }
}

int64_t Sliding::taps_with_padding(int64_t position) const {
  int64_t taps = 1;
  for (int i = kAxes - 1; i >= 0; --i) {
    const Axis& axis = axes_[i];
    const int64_t room =
        axis.pad_begin + axis.image + axis.pad_end - position % axis.positions * axis.stride;
    taps *= std::clamp<int64_t>(ceil_div(room, axis.dilation), 0, axis.kernel);
    position /= axis.positions;
  }
  return taps;
}

}  // namespace twite::reference
