#include "graph/make.h"

#include <algorithm>

#include "base/error.h"
#include "graph/float_sizes.h"
#include "graph/infer.h"

namespace twite::make {
namespace {

Shape padded(Shape shape, size_t rank) {
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

// Adds `op` with the operands brought to one rank.
Value add_broadcasting(Op op, std::vector<Value> operands) {
  Builder& builder = innermost(operands);
  int rank = 0;
  for (Value operand : operands) rank = std::max(rank, operand.rank());
  for (Value& operand : operands) operand = with_rank(builder.capture(operand), rank);
  return builder.add(std::move(op), operands);
}

}  // namespace

Builder& innermost(std::span<const Value> values) {
  Builder* builder = &values[0].builder();
  for (Value value : values) {
    if (value.builder().depth() > builder->depth()) builder = &value.builder();
  }
  return *builder;
}

int axis_in(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(Code::kInvalidModel, "there is no axis ", axis, " in a tensor of rank ", rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims axes_in(std::span<const int64_t> axes, int rank) {
  Dims sorted;
  for (int64_t axis : axes) {
    const int resolved = axis_in(axis, rank);
    if (sorted.contains(resolved)) fail(Code::kInvalidModel, "axis ", axis, " is given twice");
    sorted.push_back(resolved);
    std::rotate(std::upper_bound(sorted.begin(), sorted.end() - 1, resolved), sorted.end() - 1,
                sorted.end());
  }
  return sorted;
}

Value constant(Builder& builder, Tensor tensor) {
  return builder.add_constant(constant_from(std::move(tensor)));
}

Value scalar(Builder& builder, DType dtype, double value) {
  return constant(builder, Tensor::from_floats(dtype, {}, {&value, 1}));
}

Value scalar_like(Value x, double value) { return scalar(x.builder(), x.dtype(), value); }

Value size(Builder& builder, const Size& size) {
  return builder.add(op::Sizes{DType::kI64, {}, {size}}, {});
}

Value sizes(Builder& builder, const std::vector<Size>& elements) {
  return builder.add(op::Sizes{DType::kI64, {std::ssize(elements)}, elements}, {});
}

Value iota(Builder& builder, const Size& count) { return builder.add(op::Iota{count}, {}); }

Value map(Value x, UnaryFn fn, float alpha, float beta) {
  return x.builder().add(op::Map{{fn, alpha, beta}}, {x});
}

Value binary(BinaryFn fn, Value a, Value b) { return add_broadcasting(op::Binary{fn}, {a, b}); }

Value select(Value condition, Value a, Value b) {
  return add_broadcasting(op::Select{}, {condition, a, b});
}

Value cast(Value x, DType dtype) {
  if (is_float(x.dtype()) && (dtype == DType::kI64 || dtype == DType::kI32)) {
    if (const Value integers = sizes_from_floats(x, false)) x = integers;
  }
  return x.builder().add(op::Cast{dtype}, {x});
}

Value reshape(Value x, Shape shape) { return x.builder().add(op::Reshape{std::move(shape)}, {x}); }

Value with_rank(Value x, int rank) {
  if (x.rank() > rank) fail(Code::kInvalidModel, x.type(), " has more than ", rank, " axes");
  return x.rank() == rank ? x : reshape(x, padded(x.shape(), static_cast<size_t>(rank)));
}

Value squeeze(Value x, const Dims& axes) {
  const Dims dropped = axes_in(axes, x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (dropped.contains(axis)) {
      x.builder().require_equal(x.size(axis), 1, "an axis to drop does not have size 1");
    } else {
      shape.push_back(x.size(axis));
    }
  }
  return reshape(x, shape);
}

Value unsqueeze(Value x, const Dims& axes) {
  Shape shape = x.shape();
  for (int64_t axis : axes_in(axes, x.rank() + axes.size())) {
    shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), 1);
  }
  return reshape(x, shape);
}

Value along_axis(Value vector, int64_t axis, int rank) {
  Shape shape(static_cast<size_t>(rank), 1);
  if (vector.rank() > 0) shape[axis_in(axis, rank)] = product(vector.shape());
  return reshape(vector, shape);
}

Value transpose(Value x, const Dims& order) {
  Dims resolved;
  for (int64_t axis : order) resolved.push_back(axis_in(axis, x.rank()));
  return x.builder().add(op::Transpose{resolved}, {x});
}

Value move_axis(Value x, int64_t from, int64_t to) {
  Dims order = Dims::range(x.rank());
  int64_t* source = order.begin() + axis_in(from, x.rank());
  int64_t* target = order.begin() + axis_in(to, x.rank());
  if (source < target) {
    std::rotate(source, source + 1, target + 1);
  } else {
    std::rotate(target, source, source + 1);
  }
  return transpose(x, order);
}

Value channels_last(Value x) { return move_axis(x, 1, -1); }
Value channels_first(Value x) { return move_axis(x, -1, 1); }

Value broadcast(Value x, Shape shape) {
  if (shape.size() > kMaxRank) fail_rank(shape.size());
  x = with_rank(x, static_cast<int>(shape.size()));
  return x.builder().add(op::Broadcast{std::move(shape)}, {x});
}

Value slice(Value x, int64_t axis, const Size& start, const Size& count, int64_t step) {
  const int along = axis_in(axis, x.rank());
  op::Slice slice{Shape(static_cast<size_t>(x.rank())), Dims::filled(x.rank(), 1), x.shape()};
  slice.start[along] = start;
  slice.step[along] = step;
  slice.shape[along] = count;
  return x.builder().add(std::move(slice), {x});
}

Value concat(std::span<const Value> parts, int64_t axis) {
  if (parts.empty()) fail(Code::kInvalidModel, "there is nothing to join");
  return innermost(parts).add(op::Concat{axis_in(axis, parts[0].rank())}, parts);
}

Value gather(Value x, Value indices, int64_t axis) {
  const std::array operands{x, indices};
  return innermost(operands).add(op::Gather{axis_in(axis, x.rank())}, operands);
}

Value reduce(Value x, Reduction reduction, const Dims& axes) {
  return x.builder().add(op::Reduce{reduction, axes_in(axes, x.rank())}, {x});
}

Value matmul(Value a, Value b) {
  if (a.rank() == 0 || b.rank() == 0) fail(Code::kInvalidModel, "a matmul's operand is a scalar");
  Builder& builder = innermost(std::array{a, b});
  a = builder.capture(a);
  b = builder.capture(b);
  Dims added;
  if (a.rank() == 1) added.push_back(-2);
  if (b.rank() == 1) {
    added.push_back(-1);
    b = unsqueeze(b, {1});
  }
  const int rank = std::max(a.rank(), b.rank());
  const Value result =
      builder.add(op::MatMul{}, {with_rank(a, rank), b.rank() == 2 ? b : with_rank(b, rank)});
  return squeeze(result, added);
}

Shape broadcast_shapes(Builder& builder, const Shape& a, const Shape& b) {
  return in_context(
      [&] { return str(list(a), " and ", list(b)); },
      [&] { return broadcast_together(builder, padded(a, b.size()), padded(b, a.size())); });
}

}  // namespace twite::make
