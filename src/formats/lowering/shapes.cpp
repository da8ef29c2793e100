#include "formats/lowering/shapes.h"

#include <algorithm>

#include "formats/lowering/expect.h"
#include "formats/lowering/formulas.h"
#include "graph/float_sizes.h"

namespace twite::lowering {
namespace {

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

}  // namespace

Shape sizes_between(Value x, int first, int last) {
  expect(first >= 0 && first <= last && last <= x.rank(), x.type(), " has too few axes");
  const Shape shape = x.shape();
  return {shape.begin() + first, shape.begin() + last};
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

// Each axis that repeats gets a new one before it, along which the input is broadcast.
Value tiled(Value x, const Shape& repeats) {
  expect(std::ssize(repeats) == x.rank(), "it has ", repeats.size(), " repeats for ", x.type());
  Shape once;
  Shape repeated;
  Shape merged;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] != 1) {
      once.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    once.push_back(x.size(axis));
    repeated.push_back(x.size(axis));
    merged.push_back(repeats[axis] * x.size(axis));
  }
  return make::reshape(make::broadcast(make::reshape(x, once), repeated), merged);
}

std::vector<Value> split_along(Value x, int64_t axis, const Shape& lengths) {
  std::vector<Value> pieces;
  Size start = 0;
  for (const Size& length : lengths) {
    pieces.push_back(make::slice(x, axis, start, length));
    start = start + length;
  }
  x.builder().require_equal(start, x.size(axis), "the parts do not add up to the axis");
  return pieces;
}

Merged merge_indexed_axes(Value x, Value tuples, int batch_axes) {
  Builder& builder = x.builder();
  const int64_t length = builder.constant_size(tuples.size(-1), "the length of an index");
  expect(length >= 0 && length <= x.rank() - batch_axes, "an index of length ", length,
         " does not fit ", x.type());
  const int end = batch_axes + static_cast<int>(length);
  const Shape outer = sizes_between(tuples, 0, tuples.rank() - 1);

  Value merged;
  for (int axis = 0; axis < end; ++axis) {
    Value index;
    if (axis < batch_axes) {
      builder.require_equal(tuples.size(axis), x.size(axis), "the batch axes differ");
      index = positions(builder, x.size(axis), axis, tuples.rank() - 1);
    } else {
      index = make::reshape(make::slice(tuples, -1, axis - batch_axes, 1), outer);
      // Looking it up resolves a negative index, and catches one that would reach into a neighbour.
      if (end > 1) index = make::gather(make::iota(builder, x.size(axis)), index, 0);
    }
    merged = merged ? merged * make::size(builder, x.size(axis)) + index : index;
  }
  if (!merged) merged = make::size(builder, 0);

  Shape shape = sizes_between(x, end, x.rank());
  shape.insert(shape.begin(), product(sizes_between(x, 0, end)));
  return {make::reshape(x, shape), make::broadcast(merged, outer)};
}

Value range_count(Value start, Value limit, Value step) {
  const std::array given{start, limit, step};
  const auto exact = [&](size_t index) {
    const Value x = given[index];
    return is_float(x.dtype()) ? sizes_from_floats(x, true) : make::cast(x, DType::kI64);
  };
  const std::array integers{exact(0), exact(1), exact(2)};
  const bool floats = !integers[0] || !integers[1] || !integers[2];
  const auto number = [&](size_t index) {
    return floats ? make::cast(given[index], DType::kF64) : integers[index];
  };
  const Value distance = number(1) - number(0);
  const Value delta = number(2);
  const Value zero = make::scalar_like(delta, 0);
  if (const auto known = delta.builder().try_evaluate(delta)) {
    expect(known->to_floats()[0] != 0, "its step is 0");
  }
  if (floats) {
    const Value count = make::map(distance / delta, UnaryFn::kCeil);
    return make::cast(make::binary(BinaryFn::kMax, count, zero), DType::kI64);
  }
  const Value stride = make::map(delta, UnaryFn::kAbs);
  const Value ahead = distance * make::map(delta, UnaryFn::kSign);
  return (make::binary(BinaryFn::kMax, ahead, zero) + stride - 1) / stride;
}

}  // namespace twite::lowering
