// Resize, and Upsample, which it replaced.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

using Axes = std::vector<op::Resize::Axis>;
using Coordinates = op::Resize::Coordinates;
using ResizeFilter = op::Resize::Filter;
using Rounding = op::Resize::Rounding;

// float32 holds every integer up to this.
constexpr int64_t kExactInFloat = int64_t{1} << 24;

// Exporters write an input that they do not use as an empty tensor.
bool is_given(const Call& call, size_t index) {
  const Value value = call.optional_input(index);
  return value && call.builder().constant_size(product(value.shape()), "the number of axes") != 0;
}

std::vector<float> known_floats(const Call& call, size_t index, const char* what) {
  const Value value = call.input(index);
  call.builder().require_at_most(product(value.shape()), 2 * kMaxRank, "there are too many axes");
  const std::vector<double> values = call.builder().evaluate(value, what).to_floats();
  return {values.begin(), values.end()};
}

int64_t to_size(float size) {
  expect(size <= static_cast<float>(kMaxSymbolValue), "it gives an axis the size ", size);
  return static_cast<int64_t>(size);
}

// floor(size * scale), with the product in float32 as in ONNX Runtime. That is an expression if
// the product is exact, as it is for 2, 3, 0.5 or 1.25.
Size scaled_size(Builder& builder, const Size& size, float scale) {
  if (scale == 1) return size;
  constexpr int64_t kDenominator = 64;
  const float numerator = scale * kDenominator;
  if (size.is_constant() || numerator != std::floor(numerator)) {
    return to_size(static_cast<float>(builder.constant_size(size, "a size to scale")) * scale);
  }
  const int64_t common = std::gcd(to_size(numerator), kDenominator);
  const Size product = size * (to_size(numerator) / common);
  builder.require_at_most(product, kExactInFloat, "an axis is too long to resize");
  return floor_div(product, kDenominator / common);
}

Dims resized_axes(const Call& call, size_t count) {
  const Value x = call.input(0);
  expect(call.has("axes") || std::cmp_equal(count, x.rank()), "it has ", count,
         " scales or sizes for ", x.type());
  return listed_axes(call.has("axes") ? std::optional(call.integers("axes")) : std::nullopt,
                     x.rank(), count);
}

Axes by_scales(const Call& call, const std::vector<float>& scales) {
  Axes axes;
  for (int64_t axis : resized_axes(call, scales.size())) {
    const float scale = scales[axes.size()];
    expect(scale > 0, "a scale is ", scale, ", but must be above 0");
    const Size size = scaled_size(call.builder(), call.input(0).size(axis), scale);
    axes.push_back({static_cast<int>(axis), size, scale});
  }
  return axes;
}

// Gives all the axes one scale: the least or the greatest of those that their sizes ask for.
void keep_aspect_ratio(const Call& call, bool least, Axes& axes) {
  const auto known = [&](const Size& size) {
    return static_cast<float>(call.builder().constant_size(size, "the aspect ratio"));
  };
  const Value x = call.input(0);
  std::optional<float> scale;
  for (const op::Resize::Axis& axis : axes) {
    const float own = known(axis.size) / known(x.size(axis.axis));
    expect(std::isfinite(own) && own >= 0, "an axis is empty, or a size is negative");
    if (!scale || (own < *scale) == least) scale = own;
  }
  for (op::Resize::Axis& axis : axes) {
    axis.scale = scale.value_or(1);
    axis.size = to_size(std::round(axis.scale * known(x.size(axis.axis))));
  }
}

Axes by_sizes(const Call& call, const Shape& sizes) {
  Axes axes;
  for (int64_t axis : resized_axes(call, sizes.size())) {
    axes.push_back({static_cast<int>(axis), sizes[axes.size()]});
  }
  const std::string_view policy = call.text("keep_aspect_ratio_policy", "stretch");
  if (policy != "stretch") keep_aspect_ratio(call, policy == "not_larger", axes);
  return axes;
}

void set_crops(const Call& call, Axes& axes) {
  const std::vector<float> region = known_floats(call, 1, "the region of interest");
  expect(region.size() == 2 * axes.size(), "its region of interest has ", region.size(),
         " numbers for ", axes.size(), " axes");
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].crop_begin = region[i];
    axes[i].crop_end = region[axes.size() + i];
  }
}

ResizeFilter filter_of(const Call& call) {
  return call.choice<ResizeFilter>("mode", {{"nearest", ResizeFilter::kNearest},
                                            {"linear", ResizeFilter::kLinear},
                                            {"bilinear", ResizeFilter::kLinear},
                                            {"cubic", ResizeFilter::kCubic}});
}

// Leaves out the axes that stay as they are.
Value add_resize(Value x, op::Resize resize) {
  std::erase_if(resize.axes, [&](const op::Resize::Axis& axis) {
    return axis.size == x.size(axis.axis) && (axis.scale == 0 || axis.scale == 1) &&
           axis.crop_begin == 0 && axis.crop_end == 1;
  });
  std::sort(resize.axes.begin(), resize.axes.end(),
            [](const auto& a, const auto& b) { return a.axis < b.axis; });
  return x.builder().add(std::move(resize), {x});
}

// Also Resize in opset 10. The nearest pixel is the one before, but the one after when shrinking.
Results upsample(const Call& call) {
  const std::vector<float> scales =
      call.is_attribute("scales", 1) ? call.reals("scales") : known_floats(call, 1, "the scales");
  op::Resize growing{{}, filter_of(call), Rounding::kFloor, Coordinates::kAsymmetric};
  op::Resize shrinking{{}, ResizeFilter::kNearest, Rounding::kCeil, Coordinates::kAsymmetric};
  for (const op::Resize::Axis& axis : by_scales(call, scales)) {
    const bool rounds_up = axis.scale < 1 && growing.filter == ResizeFilter::kNearest;
    (rounds_up ? shrinking : growing).axes.push_back(axis);
  }
  return {add_resize(add_resize(call.input(0), shrinking), growing)};
}

Results resize(const Call& call) {
  if (call.opset() < 11) {
    expect(call.attribute_count() == (call.has("mode") ? 1 : 0) && call.inputs().size() == 2,
           "it has attributes or inputs that need opset 11");
    return upsample(call);
  }
  const bool sized = is_given(call, 3);
  expect(sized != is_given(call, 2), "it needs either scales or sizes");
  op::Resize resize;
  resize.axes = sized ? by_sizes(call, call.sizes(3, "the sizes"))
                      : by_scales(call, known_floats(call, 2, "the scales"));
  resize.filter = filter_of(call);
  resize.rounding =
      call.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::kHalfDown},
                                             {"round_prefer_ceil", Rounding::kHalfUp},
                                             {"floor", Rounding::kFloor},
                                             {"ceil", Rounding::kCeil}});
  resize.coordinates =
      call.choice<Coordinates>("coordinate_transformation_mode",
                               {{"half_pixel", Coordinates::kHalfPixel},
                                {"half_pixel_symmetric", Coordinates::kHalfPixelSymmetric},
                                {"pytorch_half_pixel", Coordinates::kPytorchHalfPixel},
                                {"align_corners", Coordinates::kAlignCorners},
                                {"asymmetric", Coordinates::kAsymmetric},
                                {"tf_half_pixel_for_nn", Coordinates::kTfHalfPixelForNearest},
                                {"tf_crop_and_resize", Coordinates::kCropAndResize}});
  resize.cubic_a = call.real("cubic_coeff_a", -0.75F);
  resize.exclude_outside = call.flag("exclude_outside");
  resize.antialias = call.flag("antialias");
  resize.outside_value = call.real("extrapolation_value", 0);
  if (resize.coordinates == Coordinates::kCropAndResize) set_crops(call, resize.axes);
  return {add_resize(call.input(0), std::move(resize))};
}

constexpr Operator kResizeOperators[] = {
    {"Resize", resize, 4,
     "antialias axes cubic_coeff_a exclude_outside extrapolation_value mode=nearest|linear|cubic "
     "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|"
     "align_corners|asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize "
     "keep_aspect_ratio_policy=stretch|not_larger|not_smaller "
     "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil"},
    {"Upsample", upsample, 2, "mode=nearest|linear|bilinear scales"},
};

}  // namespace

std::span<const Operator> resize_operators() { return kResizeOperators; }

}  // namespace twite::onnx
