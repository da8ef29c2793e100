// Resize. ONNX's takes either sizes or scales, while the Graph's may have both.
#include <cmath>

#include "base/error.h"
#include "formats/onnx_writer/step.h"
#include "graph/make.h"
#include "graph/resample.h"

namespace twite::onnx_writer {
namespace {

using Coordinates = op::Resize::Coordinates;
using Filter = op::Resize::Filter;

bool follows_from_size(const op::Resize::Axis& axis, const Size& input) {
  if (axis.scale == 0) return true;
  const auto from = input.constant();
  const auto to = axis.size.constant();
  return from && to && static_cast<float>(*to) / static_cast<float>(*from) == axis.scale;
}

// A size that is not constant was worked out from the scale.
bool follows_from_scale(const op::Resize::Axis& axis, const Size& input) {
  if (axis.scale == 0) return false;
  const auto from = input.constant();
  if (!from) return !axis.size.is_constant();
  // ONNX Runtime multiplies in float32 and ONNX's checker in float64. And the former copies an
  // image
  // whose size does not change, whatever the scale.
  const double exact = static_cast<double>(*from) * axis.scale;
  return axis.size != input && axis.size == static_cast<int64_t>(exact) &&
         axis.size == static_cast<int64_t>(static_cast<float>(exact));
}

Ref floats_of(Emitter& out, const std::vector<double>& values) {
  return out.document().constant(
      constant_from(Tensor::from_floats(DType::kF32, {std::ssize(values)}, values)));
}

Attributes resize_attributes(const op::Resize& op) {
  constexpr std::string_view kFilters[] = {"nearest", "linear", "cubic"};
  constexpr std::string_view kRoundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                             "ceil"};
  constexpr std::string_view kCoordinates[] = {
      "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"};
  Attributes attributes{
      {"mode", kFilters[static_cast<int>(op.filter)]},
      {"coordinate_transformation_mode", kCoordinates[static_cast<int>(op.coordinates)]}};
  if (op.filter == Filter::kNearest) {
    attributes.push_back({"nearest_mode", kRoundings[static_cast<int>(op.rounding)]});
  } else if (op.antialias) {
    attributes.push_back({"antialias", 1});
  }
  if (op.filter == Filter::kCubic) attributes.push_back({"cubic_coeff_a", op.cubic_a});
  // Without antialiasing, only the cubic filter has taps outside that matter.
  if (op.exclude_outside && (op.filter == Filter::kCubic || op.antialias)) {
    attributes.push_back({"exclude_outside", 1});
  }
  if (op.coordinates == Coordinates::kCropAndResize) {
    attributes.push_back({"extrapolation_value", op.outside_value});
  }
  return attributes;
}

// ONNX Runtime interpolates only along the axes of an image: [batch, channels, spatial...].
int least_spatial_axes(const op::Resize& op) { return op.filter == Filter::kCubic ? 2 : 1; }
int most_spatial_axes(const op::Resize& op) {
  if (op.filter == Filter::kNearest) return kMaxRank;
  return op.filter == Filter::kCubic ? 2 : 3;
}

// `shape`, of which the last axes are resized, as that of such an image.
Shape shape_as_image(const op::Resize& op, const Shape& shape) {
  const auto resized = shape.end() - std::ssize(op.axes);
  Shape image(shape.begin(), resized);
  if (image.size() != 2) image = Shape{product(image), 1};
  if (std::ssize(op.axes) < least_spatial_axes(op)) image.emplace_back(1);
  image.insert(image.end(), resized, shape.end());
  return image;
}

// `axes` are op's, as they lie in x. `shape` is the result's.
Ref add_resize(Emitter& out, const op::Resize& op, Ref x, const Dims& axes, const Shape& shape,
               bool by_sizes) {
  const size_t rank = shape.size();
  std::vector<double> scales(rank, 1);
  std::vector<double> region(rank, 0);
  region.resize(2 * rank, 1);
  for (int i = 0; i < axes.size(); ++i) {
    scales[axes[i]] = op.axes[i].scale;
    region[axes[i]] = op.axes[i].crop_begin;
    region[rank + axes[i]] = op.axes[i].crop_end;
  }
  if (op.coordinates == Coordinates::kHalfPixelSymmetric) out.document().require_opset(19);
  const Refs inputs{
      x, op.coordinates == Coordinates::kCropAndResize ? floats_of(out, region) : nullptr,
      by_sizes ? nullptr : floats_of(out, scales), by_sizes ? out.sizes(shape) : nullptr};
  return shaped(out.compute("Resize", kCommonNumbers, inputs, resize_attributes(op), 1), shape);
}

Ref resize_operator(const op::Resize& op, const Step& step, bool by_sizes) {
  Emitter& out = step.out;
  const Shape& result = step.result().shape;
  const int rank = step.result().rank();
  Dims axes;
  for (const op::Resize::Axis& axis : op.axes) axes.push_back(axis.axis);
  const bool is_image =
      axes[0] >= 2 && rank - 2 >= least_spatial_axes(op) && rank - 2 <= most_spatial_axes(op);
  if (op.filter == Filter::kNearest ? !step[0]->is_image : is_image) {
    return add_resize(out, op, step[0], axes, result, by_sizes);
  }

  Dims order;
  for (int axis = 0; axis < rank; ++axis) {
    if (!axes.contains(axis)) order.push_back(axis);
  }
  for (const int64_t axis : axes) order.push_back(axis);
  Ref x = out.transpose(step[0], order);
  x = out.reshape(x, shape_as_image(op, permuted(step.type(0).shape, order)));
  const Shape image = shape_as_image(op, permuted(result, order));
  for (int i = 0; i < axes.size(); ++i) axes[i] = std::ssize(image) - axes.size() + i;
  Ref y = out.reshape(add_resize(out, op, x, axes, image, by_sizes), permuted(result, order));
  return step[0]->is_image && order == channels_first_order(rank)
             ? as_image(out, y, result)
             : out.transpose(y, inverse_permutation(order));
}

// Each output is a weighted sum of the inputs that a table names.
Value resize_by_taps(const op::Resize& op, const op::Resize::Axis& axis, Value x) {
  Builder& builder = x.builder();
  const auto from = x.size(axis.axis).constant();
  const auto to = axis.size.constant();
  const bool picks = op.filter == Filter::kNearest;
  if (!from || !to || (!picks && !is_float(x.dtype()))) {
    fail(Code::kUnsupported, "ONNX's Resize cannot sample ", x.type(), " in this way");
  }
  const Resampling taps = resampling(op, axis, *from, *to);
  const auto table = [&](DType dtype, const auto& entries, int64_t columns) {
    const std::vector<double> values(entries.begin(), entries.end());
    Dims shape{*to};
    if (columns > 1) shape.push_back(columns);
    if (dtype != DType::kI64) {
      for (int later = axis.axis + 1; later < x.rank(); ++later) shape.push_back(1);
    }
    return make::constant(builder, Tensor::from_floats(dtype, shape, values));
  };
  Value y = make::gather(x, table(DType::kI64, taps.index, taps.taps), axis.axis);
  if (taps.taps > 1) {
    y = y * table(x.dtype(), taps.weight, taps.taps);
    y = make::squeeze(make::reduce(y, Reduction::kSum, {axis.axis + 1}), {axis.axis + 1});
  }
  if (op.coordinates != Coordinates::kCropAndResize) return y;
  return make::select(table(DType::kBool, taps.outside, 1), make::scalar_like(y, op.outside_value),
                      y);
}

}  // namespace

Ref say(const op::Resize& op, const Step& step) {
  const auto all = [&](const auto& follows) {
    return std::ranges::all_of(op.axes, [&](const op::Resize::Axis& axis) {
      return follows(axis, step.type(0).shape[axis.axis]);
    });
  };
  // Opset 13 dropped these coordinates.
  if (op.coordinates != Coordinates::kTfHalfPixelForNearest &&
      std::ssize(op.axes) <= most_spatial_axes(op)) {
    if (all(follows_from_scale)) return resize_operator(op, step, false);
    if (all(follows_from_size)) return resize_operator(op, step, true);
  }
  return step.expand([&](Values in) {
    Value x = in[0];
    if (op.axes.size() == 1) return resize_by_taps(op, op.axes[0], x);
    for (const op::Resize::Axis& axis : op.axes) {
      op::Resize along_one = op;
      along_one.axes = {axis};
      const bool fixed = x.size(axis.axis).is_constant() && axis.size.is_constant();
      x = fixed ? resize_by_taps(op, axis, x) : x.builder().add(along_one, {x});
    }
    return x;
  });
}

}  // namespace twite::onnx_writer
