// Upsampling, and sampling at the places of a grid.
#include <cmath>

#include "formats/aten/algebra.h"
#include "formats/lowering/interpolation.h"

namespace twite::aten {
namespace {

using Resize = op::Resize;

struct Scaling {
  int axis;  // Of the channels-last image.
  Size size;
  double scale;  // 0 if the call gives none.
};

Size scaled_size(Builder& builder, const Size& size, double scale) {
  expect(scale > 0 && scale <= kMaxSymbolValue, "a scale is ", scale);
  constexpr int64_t kParts = 1024;  // The usual scales are exact in these, so sizes stay symbolic.
  const double parts = scale * kParts;
  if (parts == std::floor(parts)) return floor_div(size * static_cast<int64_t>(parts), kParts);
  const double result =
      static_cast<double>(builder.constant_size(size, "the image's size")) * scale;
  expect(result <= kMaxSymbolValue, "a scale is ", scale);
  return static_cast<int64_t>(result);
}

// The `.vec` overloads have sizes or scales, and the others sizes and maybe scales.
std::vector<Scaling> scalings_of(const Call& call, Value x) {
  expect(x.rank() >= 3 && x.rank() <= 5, "the input, ", x.type(), ", is no batch of images");
  const int spatial = x.rank() - 2;
  const Shape sizes = call.sizes("output_size");
  std::vector<double> scales(static_cast<size_t>(spatial));
  if (call.has("scale_factors")) scales = call.reals("scale_factors");
  expect(std::ssize(scales) == spatial && (sizes.empty() || std::ssize(sizes) == spatial),
         "its sizes or scales do not fit ", x.type());
  constexpr const char* kScaleNames[] = {"scales_d", "scales_h", "scales_w"};
  std::vector<Scaling> scalings;
  for (int i = 0; i < spatial; ++i) {
    const char* name = spatial == 1 ? "scales" : kScaleNames[3 - spatial + i];
    const double scale = call.has(name) ? std::max(call.real(name), 0.0) : scales[i];
    scalings.push_back(
        {i + 1, sizes.empty() ? scaled_size(call.builder(), x.size(i + 2), scale) : sizes[i],
         scale});
  }
  return scalings;
}

// PyTorch multiplies by a rounded ratio where Resize divides. They pick the same pixels for sure
// only if the ratio is a power of two.
bool doubles_evenly(const Scaling& scaling, const Size& size) {
  for (int64_t factor = 1; factor <= 64; factor *= 2) {
    if (scaling.size == size * factor)
      return scaling.scale == 0 || scaling.scale == static_cast<double>(factor);
  }
  return false;
}

template <bool FromCentres>
Results upsample_nearest(const Call& call) {
  Builder& builder = call.builder();
  const std::vector<Scaling> scalings = scalings_of(call, call.self());
  Value y = make::channels_last(call.self());
  Resize resize{.rounding = Resize::Rounding::kFloor,
                .coordinates = Resize::Coordinates::kAsymmetric};
  for (const Scaling& scaling : scalings) {
    const Size size = y.size(scaling.axis);
    if (doubles_evenly(scaling, size)) {
      resize.axes.push_back({scaling.axis, scaling.size});
      continue;
    }
    const Value place = make::cast(make::iota(builder, scaling.size), DType::kF32);
    const Value ratio = scaling.scale > 0 ? make::scalar_like(place, 1 / scaling.scale)
                                          : like(size, place) / like(scaling.size, place);
    const Value source = make::cast((FromCentres ? place + 0.5 : place) * ratio, DType::kI64);
    y = make::gather(y, smaller(source, like(size - 1, source)), scaling.axis);
  }
  return {make::channels_first(builder.add(resize, {y}))};
}

template <Resize::Filter Kernel, bool Antialias = false>
Results upsample_smooth(const Call& call) {
  const Value x = call.self();
  const bool corners = call.flag("align_corners");
  if (corners && Antialias) fail(Code::kUnsupported, "antialias together with align_corners");
  if (!is_float(x.dtype())) {
    fail(Code::kUnsupported, "interpolating ", x.dtype(), "; convert the image to floats first");
  }
  Resize resize{
      .filter = Kernel,
      .coordinates = corners ? Resize::Coordinates::kAlignCorners : Resize::Coordinates::kHalfPixel,
      .cubic_a = Antialias ? -0.5F : -0.75F,
      .exclude_outside = Antialias,
      .antialias = Antialias};
  for (const Scaling& scaling : scalings_of(call, x)) {
    if (Kernel == Resize::Filter::kLinear && scaling.size == x.size(scaling.axis + 1)) continue;
    resize.axes.push_back(
        {scaling.axis, scaling.size, corners ? 0 : static_cast<float>(scaling.scale)});
  }
  return {make::channels_first(call.builder().add(resize, {make::channels_last(x)}))};
}

Results grid_sampler(const Call& call) {
  const Value x = call.tensor("input", 4, 5);
  const bool corners = call.flag("align_corners");
  const int64_t mode = call.integer("interpolation_mode");
  const int64_t padding = call.integer("padding_mode");
  expect(mode >= 0 && mode <= 2 && padding >= 0 && padding <= 2, "it has an unknown mode");
  const Filter filters[] = {Filter::kLinear, Filter::kNearest, Filter::kCubic};
  const Outside outsides[] = {Outside::kZeros, Outside::kBorder,
                              corners ? Outside::kReflectAtCentre : Outside::kReflectAtEdge};
  return {sample_grid(x, call.tensor("grid", x.rank(), x.rank()), filters[mode], outsides[padding],
                      corners)};
}

Results affine_grid(const Call& call) {
  return {
      affine_places(call.tensor("theta", 3, 3), call.sizes("size"), call.flag("align_corners"))};
}

constexpr const char* kNearestByList = "input output_size scale_factors";
constexpr const char* kSmoothByList = "input output_size align_corners scale_factors";
constexpr const char* kSmoothPlane = "self output_size align_corners scales_h=None scales_w=None";
constexpr auto kTent = Resize::Filter::kLinear;
constexpr auto kKeys = Resize::Filter::kCubic;

constexpr Operator kResamplingOperators[] = {
    {"_upsample_bicubic2d_aa", upsample_smooth<kKeys, true>, kSmoothPlane},
    {"_upsample_bicubic2d_aa.vec", upsample_smooth<kKeys, true>, kSmoothByList},
    {"_upsample_bilinear2d_aa", upsample_smooth<kTent, true>, kSmoothPlane},
    {"_upsample_bilinear2d_aa.vec", upsample_smooth<kTent, true>, kSmoothByList},
    {"_upsample_nearest_exact1d", upsample_nearest<true>, "self output_size scales=None"},
    {"_upsample_nearest_exact1d.vec _upsample_nearest_exact2d.vec _upsample_nearest_exact3d.vec",
     upsample_nearest<true>, kNearestByList},
    {"_upsample_nearest_exact2d", upsample_nearest<true>,
     "self output_size scales_h=None scales_w=None"},
    {"_upsample_nearest_exact3d", upsample_nearest<true>,
     "self output_size scales_d=None scales_h=None scales_w=None"},
    {"affine_grid_generator", affine_grid, "theta size align_corners"},
    {"grid_sampler grid_sampler_2d grid_sampler_3d", grid_sampler,
     "input grid interpolation_mode padding_mode align_corners"},
    {"upsample_bicubic2d", upsample_smooth<kKeys>, kSmoothPlane},
    {"upsample_bicubic2d.vec", upsample_smooth<kKeys>, kSmoothByList},
    {"upsample_bilinear2d", upsample_smooth<kTent>, kSmoothPlane},
    {"upsample_linear1d", upsample_smooth<kTent>, "self output_size align_corners scales=None"},
    {"upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec",
     upsample_smooth<kTent>, kSmoothByList},
    {"upsample_nearest1d", upsample_nearest<false>, "self output_size scales=None"},
    {"upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec",
     upsample_nearest<false>, kNearestByList},
    {"upsample_nearest2d", upsample_nearest<false>, "self output_size scales_h=None scales_w=None"},
    {"upsample_nearest3d", upsample_nearest<false>,
     "self output_size scales_d=None scales_h=None scales_w=None"},
    {"upsample_trilinear3d", upsample_smooth<kTent>,
     "self output_size align_corners scales_d=None scales_h=None scales_w=None"},
};

}  // namespace

std::span<const Operator> resampling_operators() { return kResamplingOperators; }

}  // namespace twite::aten
