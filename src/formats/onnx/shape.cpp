// Operators that read or change a shape, and leave the elements in their order.
#include <algorithm>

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

// The size that -1 stands for. Sizes on both sides cancel first, which keeps the expression short,
// and gives an answer when one of them is 0.
Size remaining_size(Builder& builder, Shape whole, const Shape& others) {
  Size divisor = 1;
  for (const Size& size : others) {
    const auto same = std::find(whole.begin(), whole.end(), size);
    if (same != whole.end()) {
      whole.erase(same);
    } else {
      divisor = divisor * size;
    }
  }
  if (builder.depends_on_data(divisor)) return floor_div(product(whole), max(divisor, 1));
  builder.require_at_most(1, divisor, "the size for -1 is open, as another size is 0");
  return floor_div(product(whole), divisor);
}

Shape resolved_shape(Builder& builder, const Shape& old, Shape shape, bool zero_copies) {
  Size* open = nullptr;
  Shape others;
  for (size_t i = 0; i < shape.size(); ++i) {
    Size& size = shape[i];
    if (size == -1) {
      expect(open == nullptr, "the new shape has -1 twice");
      open = &size;
      continue;
    }
    if (zero_copies && size == 0) {
      expect(i < old.size(), "the new shape copies axis ", i, ", which the input does not have");
      size = old[i];
    } else if (zero_copies && !builder.depends_on_data(size) &&
               (i >= old.size() || size != old[i])) {
      builder.require_at_most(1, size, "a size is negative");  // If it is 0, it must be known.
    }
    others.push_back(size);
  }
  if (open != nullptr) *open = remaining_size(builder, old, others);
  return shape;
}

// The same for a shape that only the run will tell, and so in nodes.
Shape measured_shape(Builder& builder, Shape old, Value shape, bool zero_copies) {
  const auto is = [&](double number) {
    return make::binary(BinaryFn::kEqual, shape, make::scalar_like(shape, number));
  };
  const Value count = make::size(builder, product(old));
  const int64_t rank = builder.constant_size(shape.size(0), "the rank of the new shape");
  if (rank > kMaxRank) fail_rank(static_cast<size_t>(rank));
  old.resize(static_cast<size_t>(rank));
  if (zero_copies) shape = make::select(is(0), make::sizes(builder, old), shape);
  const Value others = make::reduce(make::map(shape, UnaryFn::kAbs), Reduction::kProduct, {0});
  const Value rest = count / make::binary(BinaryFn::kMax, others, make::scalar_like(others, 1));
  return builder.measure(make::select(is(-1), rest, shape));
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

// The rank follows from these, so a size that may be 1 has to be known.
Dims axes_of_size_one(Value x) {
  Builder& builder = x.builder();
  Dims axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size size = x.size(axis);
    if (prove_equal(size, 1) == false) continue;
    if (builder.depends_on_data(size)) {
      builder.require_unequal(
          size, 1,
          "the data made a size 1, and Squeeze does not name its axes: export it with them named");
    } else if (builder.constant_size(size, "a size") == 1) {
      axes.push_back(axis);
    }
  }
  return axes;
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
