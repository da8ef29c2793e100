// Resizing, and the two ends of the style networks, which take and give BGRA pixels.
#include <array>
#include <cmath>

#include "formats/caffe2/call.h"
#include "formats/lowering/random.h"

namespace twite::caffe2 {
namespace {

// trunc(size * scale), in float32. It stays an expression for a whole scale.
Size scaled_size(Builder& builder, const Size& size, float scale) {
  constexpr float kMostScale = 65536;
  expect(scale > 0 && scale <= kMostScale, "a scale is ", scale);
  if (scale == std::floor(scale)) return size * static_cast<int64_t>(scale);
  const auto known = static_cast<float>(builder.constant_size(size, "a size to scale"));
  return static_cast<int64_t>(std::min(known * scale, 0x1p62F));
}

Value resize(Call& call) {
  const bool is_nearest = call.form.is("ResizeNearest");
  // Int8ResizeNearest knows only NHWC and UpsampleBilinear only NCHW, whatever `order` says.
  const bool is_nhwc = is_nearest && (call.form.int8 || call.op.is_nhwc());
  const Value x = is_nhwc ? call.input(0) : make::channels_last(call.input(0, 3));
  expect(x.rank() == 4, "the input must have 4 axes, but has ", x.rank());
  std::vector<double> scales{call.op.real("height_scale", 1), call.op.real("width_scale", 1)};
  if (call.inputs.size() > 1)
    scales = call.builder.evaluate(call.input(1), "the scales").to_floats();
  expect(scales.size() == 2, "it has ", scales.size(), " scales, but needs 2");

  op::Resize how{.rounding = op::Resize::Rounding::kFloor,
                 .coordinates = op::Resize::Coordinates::kAsymmetric};
  if (!is_nearest) {
    how.filter = op::Resize::Filter::kLinear;
    how.coordinates = op::Resize::Coordinates::kAlignCorners;
  }
  for (int axis = 1; axis <= 2; ++axis) {
    const auto scale = static_cast<float>(scales[axis - 1]);
    how.axes.push_back(
        {axis, scaled_size(call.builder, x.size(axis), scale), is_nearest ? scale : 0});
  }
  const Value y = call.builder.add(std::move(how), {x});
  return is_nhwc ? y : make::channels_first(y);
}

// Caffe2 draws a short table of noise once, so that the frames of a video agree, and repeats it
// over each picture. Here it is also the same in every process.
Value stylizer_noise(const Call& call, const Shape& picture) {
  constexpr int64_t kLongestTable = 1 << 20;
  const int64_t length = call.op.integer("noise_size", 491);
  expect(length >= 1 && length <= kLongestTable, "argument noise_size is ", length);
  Builder& builder = call.builder;
  const Value draws = lowering::normal(make::sizes(builder, {0, 0}), {length}, DType::kF32, 0,
                                       call.op.real("noise_std", 10));
  const std::optional<Tensor> drawn = builder.try_evaluate(draws);
  const Value table = drawn ? make::constant(builder, *drawn) : draws;
  const Size count = product(picture);
  const Size repeats = floor_div(count, length) + 1;
  const Value all = make::reshape(make::broadcast(table, {repeats, length}), {repeats * length});
  return make::reshape(make::slice(all, 0, 0, count), picture);
}

Value from_pixels(Call& call) {
  const Value pixels = call.input(0);
  expect(pixels.rank() == 4 && pixels.dtype() == DType::kU8, "it takes BGRA bytes, not ",
         pixels.type());
  call.builder.require_equal(pixels.size(3), 4, "BGRA pixels have 4 channels");
  const Value colours = make::slice(make::cast(pixels, DType::kF32), 3, 0, 3);
  const Value centred = colours - call.by_channel(1, 3);
  return make::channels_first(centred + stylizer_noise(call, {pixels.size(1), pixels.size(2), 3}));
}

Value to_pixels(Call& call) {
  constexpr float kWhite = 255;
  const Value x = make::channels_last(call.input(0, 4));
  call.builder.require_equal(x.size(-1), 3, "a picture has 3 channels");
  const Value colours = make::map(x + call.by_channel(1, 3), UnaryFn::kClamp, 0, kWhite);
  const op::Pad alpha{op::Pad::Mode::kConstant, Shape(4), {0, 0, 0, 1}};
  return make::cast(call.builder.add(alpha, {colours, make::scalar_like(x, kWhite)}), DType::kU8);
}

constexpr const char* kScaleArguments = "height_scale width_scale";

constexpr Operator kImageOperators[] = {
    {"BRGNCHWCToPackedInt8BGRAStylizerDeprocess", to_pixels, 2, kPixels},
    {"PackedInt8BGRANHWCToNCHWCStylizerPreprocess", from_pixels, 2, kPixels | kImages,
     "noise_size noise_std"},
    {"ResizeNearest", resize, 2, kImages | kKeepsAxes | kMoves | kInt8, kScaleArguments},
    {"UpsampleBilinear", resize, 2, kImages | kKeepsAxes, kScaleArguments},
};

}  // namespace

std::span<const Operator> image_operators() { return kImageOperators; }

}  // namespace twite::caffe2
