// Resizing images.
#include <algorithm>
#include <cmath>

#include "formats/tflite/averaging.h"
#include "graph/resample.h"

namespace twite::tflite {
namespace {

using Coordinates = op::Resize::Coordinates;

// Up to this size, a result's pixels are compared with LiteRT's, one by one.
constexpr int64_t kLongestCheckedAxis = int64_t{1} << 16;

std::vector<op::Resize::Axis> image_axes(const Call& call) {
  const Shape sizes = call.sizes(1, "the new size");
  expect(sizes.size() == 2, "the new size is ", list(sizes), ", but must be a height and a width");
  return {{1, sizes[0]}, {2, sizes[1]}};
}

// The sizes before and after, or zeros if one is open or out of all proportion.
std::pair<int64_t, int64_t> known_sizes(Value x, const op::Resize::Axis& axis) {
  const int64_t from = x.size(axis.axis).constant().value_or(0);
  const int64_t to = axis.size.constant().value_or(0);
  if (std::min(from, to) < 1 || std::max(from, to) > kLongestCheckedAxis) return {};
  return {from, to};
}

// For int8 and int16, LiteRT rounds the distance between samples to 1/1024 of a pixel. That adds
// up along a row, to many steps of the result.
void round_distances(Value x, op::Resize& resize) {
  const int64_t corner = resize.coordinates == Coordinates::kAlignCorners ? 1 : 0;
  std::vector<op::Resize::Axis> axes = resize.axes;
  bool is_exact = true;
  for (op::Resize::Axis& axis : axes) {
    const auto [from, to] = known_sizes(x, axis);
    if (to <= corner) return;
    const int64_t length = 1024 * (from - corner);
    const int64_t distance = (length + (to - corner) / 2) / (to - corner);
    if (distance == 0) return;
    is_exact = is_exact && length % (to - corner) == 0;
    axis.scale = 1024 / static_cast<float>(distance);
  }
  if (is_exact) return;
  resize.axes = std::move(axes);
  if (corner == 1) resize.coordinates = Coordinates::kAsymmetric;
}

Results resize_bilinear(const Call& call) {
  const Value x = call.raw(0, 4, 4);
  expect(!call.flag(2) || !call.flag(3), "it has both align_corners and half_pixel_centers");
  op::Resize resize{image_axes(call), op::Resize::Filter::kLinear};
  if (!call.flag(3)) {
    resize.coordinates = call.flag(2) ? Coordinates::kAlignCorners : Coordinates::kAsymmetric;
  }
  if (x.dtype() == DType::kI8 || x.dtype() == DType::kI16) round_distances(x, resize);
  return {averaged(call, resize)};
}

Ints nearest_pixels(int64_t from, int64_t to, bool corners, bool centers) {
  const int64_t less = corners && to > 1 ? 1 : 0;
  const float distance = static_cast<float>(from - less) / static_cast<float>(to - less);
  Ints pixels;
  for (int64_t i = 0; i < to; ++i) {
    const float place = (static_cast<float>(i) + (centers ? 0.5F : 0)) * distance;
    pixels.push_back(std::min(static_cast<int64_t>(corners ? std::round(place) : place), from - 1));
  }
  return pixels;
}

// LiteRT multiplies where op::Resize divides, so on a boundary they may pick different pixels. An
// axis on which they do is gathered.
Results resize_nearest_neighbor(const Call& call) {
  Builder& builder = call.builder();
  const bool corners = call.flag(0);
  const bool centers = call.flag(1);
  op::Resize resize{
      .rounding = corners ? op::Resize::Rounding::kHalfUp : op::Resize::Rounding::kFloor,
      .coordinates = corners   ? Coordinates::kAlignCorners
                     : centers ? Coordinates::kTfHalfPixelForNearest
                               : Coordinates::kAsymmetric};
  Value x = call.raw(0, 4, 4);
  for (const op::Resize::Axis& axis : image_axes(call)) {
    if (corners && centers) builder.constant_size(x.size(axis.axis) + axis.size, "the size");
    const auto [from, to] = known_sizes(x, axis);
    const Ints pixels = to > 0 ? nearest_pixels(from, to, corners, centers) : Ints();
    if (to == 0 || std::ranges::equal(pixels, resampling(resize, axis, from, to).index)) {
      resize.axes.push_back(axis);
    } else {
      const Value list = make::constant(builder, Tensor::from_ints(DType::kI32, {to}, pixels));
      x = make::gather(x, list, axis.axis);
    }
  }
  if (resize.axes.empty()) return {x};
  return {builder.add(std::move(resize), {to_real(call.input_info(0), x)})};
}

constexpr Operator kResizeOperators[] = {
    {"RESIZE_BILINEAR", resize_bilinear, 2, 15, 4},
    {"RESIZE_NEAREST_NEIGHBOR", resize_nearest_neighbor, 2, 74, 2},
};

}  // namespace

std::span<const Operator> resize_operators() { return kResizeOperators; }

}  // namespace twite::tflite
