#include "backends/cpu/padded_image.h"

namespace twite::cpu {

namespace {

int64_t padded_size(const Geometry::Axis& axis) {
  const int64_t reach = axis.source(axis.output - 1, axis.kernel - 1) + 1;
  return checked_add(axis.pad, std::max(axis.input, reach));
}

}  // namespace

bool PaddedImage::is_wasteful(const Geometry& geometry) {
  constexpr double kSmallFloats = 1 << 20;
  constexpr double kMostForEachUsed = 64;
  double padded = 1;
  double image = 1;
  double windows = 1;
  for (const Geometry::Axis& axis : geometry.axes) {
    padded *= static_cast<double>(padded_size(axis));
    image *= static_cast<double>(axis.input);
    windows *= static_cast<double>(axis.output) * static_cast<double>(axis.kernel);
  }
  return padded * static_cast<double>(geometry.channels) > kSmallFloats &&
         padded > kMostForEachUsed * (image + windows);
}

PaddedImage::PaddedImage(const Geometry& geometry, int threads, ScratchLayout& scratch)
    : geometry_(geometry), image_floats_(geometry.channels) {
  for (int i = 2; i >= 0; --i) {
    const Geometry::Axis& axis = geometry.axes[i];
    sizes_[i] = padded_size(axis);
    strides_[i] = image_floats_;
    image_floats_ = checked_mul(image_floats_, sizes_[i]);
    copies_ = copies_ || (sizes_[i] != axis.input && geometry.channels > 0);
  }
  if (!copies_) return;
  split_ = split_work(checked_mul(geometry.batch, sizes_[0]), strides_[0], threads);
  copy_ = scratch.add<float>(checked_mul(geometry.batch, image_floats_));
}

const float* PaddedImage::make(const float* image, const Scratch& scratch, Team& team) const {
  if (!copies_) return image;
  float* const copy = copy_.in(scratch);
  split_.run(team, [&](int64_t begin, int64_t end, int /*worker*/) {
    const auto& [depth, height, width] = geometry_.axes;
    const int64_t row_floats = width.input * geometry_.channels;
    float* done = copy + begin * strides_[0];
    for (int64_t plane = begin; plane < end; ++plane) {
      const int64_t z = plane % sizes_[0] - depth.pad;
      if (!depth.inside(z)) continue;
      const float* from = image + (plane / sizes_[0] * depth.input + z) * height.input * row_floats;
      float* to = copy + plane * strides_[0] + height.pad * strides_[1] + width.pad * strides_[2];
      for (int64_t y = 0; y < height.input; ++y) {
        std::fill(done, to + y * strides_[1], 0.0F);
        done = std::copy_n(from + y * row_floats, row_floats, to + y * strides_[1]);
      }
    }
    std::fill(done, copy + end * strides_[0], 0.0F);
  });
  return copy;
}

Walk PaddedImage::windows() const {
  const auto along = [&](int i) {
    const Geometry::Axis& axis = geometry_.axes[i];
    return Walk::Axis{axis.output, axis.output > 1 ? axis.stride * strides_[i] : 0};
  };
  return {{geometry_.batch, image_floats_}, along(0), along(1), along(2)};
}

Walk::Axis PaddedImage::taps(int axis) const {
  const Geometry::Axis& own = geometry_.axes[axis];
  return {own.kernel, own.kernel > 1 ? own.dilation * strides_[axis] : 0};
}

Walk PaddedImage::taps_then_channels(int64_t channels) const {
  return {taps(0), taps(1), taps(2), {channels, 1}};
}

Walk PaddedImage::channels_then_taps(int64_t channels) const {
  return {{channels, 1}, taps(0), taps(1), taps(2)};
}

}  // namespace twite::cpu
