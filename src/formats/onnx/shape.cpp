// Operators that read or change a shape, and leave the elements in their order.
#include <algorithm>

#include "formats/lowering/shapes.h"
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

Results identity(const Call& call) {
  return {call.any_input(0) ? call.any_input(0) : call.input(0)};
}

Results shape_of(const Call& call) {
  const Shape shape = call.input(0).shape();
  const int64_t rank = std::ssize(shape);
  const auto place = [&](int64_t axis) {
    return static_cast<ptrdiff_t>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const ptrdiff_t first = place(call.integer("start", 0));
  const ptrdiff_t last = std::max(first, place(call.integer("end", rank)));
  return {make::sizes(call.builder(), {shape.begin() + first, shape.begin() + last})};
}

Results size_of(const Call& call) {
  return {make::size(call.builder(), product(call.input(0).shape()))};
}

Results reshape(const Call& call) {
  Builder& builder = call.builder();
  const Value x = call.input(0);
  const bool zero_copies = !call.flag("allowzero");
  if (call.is_data(1)) {
    const Value shape = make::cast(call.input(1, 1, 1), DType::kI64);
    return {make::reshape(x, measured_shape(builder, x.shape(), shape, zero_copies))};
  }
  const Shape shape = call.sizes(1, "the new shape");
  return {make::reshape(x, resolved_shape(builder, x.shape(), shape, zero_copies))};
}

Results flatten(const Call& call) {
  const Value x = call.input(0);
  const Shape shape = x.shape();
  const auto axis =
      static_cast<size_t>(call.integer("axis", 1) == x.rank() ? x.rank() : call.axis(x.rank(), 1));
  const std::span sizes(shape);
  return {make::reshape(x, {product(sizes.first(axis)), product(sizes.subspan(axis))})};
}

Results squeeze(const Call& call) {
  const Value x = call.input(0);
  const Ints axes = call.moved_ints("axes", 1).value_or(Ints());
  return {make::squeeze(x, axes.empty() ? axes_of_size_one(x) : Dims(axes))};
}

Results unsqueeze(const Call& call) {
  return {make::unsqueeze(call.input(0), Dims(required(call.moved_ints("axes", 1), "axes")))};
}

constexpr Operator kShapeOperators[] = {
    {"Flatten", flatten, 1, "axis"},
    {"Identity", identity, 1},
    {"Reshape", reshape, 2, "allowzero"},
    {"Shape", shape_of, 1, "start end"},
    {"Size", size_of, 1},
    {"Squeeze", squeeze, 2, "axes"},
    {"Unsqueeze", unsqueeze, 2, "axes"},
};

}  // namespace

std::span<const Operator> shape_operators() { return kShapeOperators; }

}  // namespace twite::onnx
