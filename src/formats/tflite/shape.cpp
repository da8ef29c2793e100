// Operators that read or change a shape, or make a tensor from one.
#include "formats/lowering/shapes.h"
#include "formats/tflite/call.h"

namespace twite::tflite {
namespace {

// Without the last axis of complex elements.
Shape declared_axes(const Call& call) {
  Shape shape = call.raw(0).shape();
  if (call.input_info(0).kind == TensorInfo::Kind::kComplex && !shape.empty()) shape.pop_back();
  return shape;
}

Results with_axes(const Call& call, Shape shape) {
  if (call.input_info(0).kind == TensorInfo::Kind::kComplex) shape.emplace_back(2);
  return {make::reshape(call.raw(0), std::move(shape))};
}

// The new shape is an input if that is a vector, and otherwise an option, where [0] is a scalar's.
Results reshape(const Call& call) {
  Builder& builder = call.builder();
  const Shape old = declared_axes(call);
  if (!call.has_input(1) || call.raw(1).rank() != 1) {
    const Dims given(call.options().ints(0));
    return with_axes(
        call, resolved_shape(builder, old, given == Dims{0} ? Shape() : to_shape(given), false));
  }
  if (call.is_data(1)) {
    const Value shape = make::cast(call.indices(1), DType::kI64);
    return with_axes(call, measured_shape(builder, old, shape, false));
  }
  return with_axes(call, resolved_shape(builder, old, call.sizes(1, "the new shape"), false));
}

Results squeeze(const Call& call) {
  const Value x = call.raw(0);
  Dims axes;
  for (const int64_t given : Dims(call.options().ints(0))) {
    const int axis = make::axis_in(given, x.rank());
    if (!axes.contains(axis)) axes.push_back(axis);
  }
  return {make::squeeze(x, axes.empty() ? axes_of_size_one(x) : axes)};
}

Results expand_dims(const Call& call) {
  return {make::unsqueeze(call.raw(0), {call.known_int(1, "the axis")})};
}

Results as_integers(const Call& call, const Shape& sizes) {
  return {make::cast(make::sizes(call.builder(), sizes), call.output_info().dtype)};
}

Results shape_of(const Call& call) { return as_integers(call, declared_axes(call)); }

Results rank_of(const Call& call) {
  return {make::cast(make::size(call.builder(), std::ssize(declared_axes(call))), DType::kI32)};
}

Results broadcast_args(const Call& call) {
  const Shape first = call.sizes(0, "a shape");
  return as_integers(call, make::broadcast_shapes(call.builder(), first, call.sizes(1, "a shape")));
}

Results broadcast_to(const Call& call) {
  return {make::broadcast(call.raw(0), call.sizes(1, "the new shape"))};
}

Results tile(const Call& call) { return {tiled(call.raw(0), call.sizes(1, "the multiples"))}; }

// ---- Sources

Results fill(const Call& call) {
  return {make::broadcast(make::reshape(call.raw(1), {}), call.sizes(0, "the shape"))};
}

Results zeros_like(const Call& call) {
  const Value x = call.input(0);
  return {make::broadcast(make::scalar_like(x, 0), x.shape())};
}

Results range(const Call& call) {
  Builder& builder = call.builder();
  const Value start = call.scalar_input(0);
  const Value step = call.scalar_input(2);
  const Value length = range_count(start, call.scalar_input(1), step);
  const Size count = builder.sizes_in(length, "the length of the range")[0];
  return {make::cast(make::iota(builder, count), start.dtype()) * step + start};
}

constexpr Operator kShapeOperators[] = {
    {"BROADCAST_ARGS", broadcast_args, 2},
    {"BROADCAST_TO", broadcast_to, 2, 0, 0, Complex::kByParts},
    {"EXPAND_DIMS", expand_dims, 2, 0, 0, Complex::kByParts},
    {"FILL", fill, 2},
    {"RANGE", range, 3},
    {"RANK", rank_of, 1, 0, 0, Complex::kWhole},
    {"RESHAPE", reshape, 2, 17, 1, Complex::kWhole},
    {"SHAPE", shape_of, 1, 55, 1, Complex::kWhole},
    {"SQUEEZE", squeeze, 1, 30, 1, Complex::kByParts},
    {"TILE", tile, 2, 0, 0, Complex::kByParts},
    {"ZEROS_LIKE", zeros_like, 1, 0, 0, Complex::kWhole},
};

}  // namespace

std::span<const Operator> shape_operators() { return kShapeOperators; }

}  // namespace twite::tflite
