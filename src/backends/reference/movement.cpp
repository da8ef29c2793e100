#include "backends/reference/plan.h"
#include "base/checked.h"
#include "base/error.h"

namespace twite::reference {
namespace {

// Fills the result with the operand's elements, in the order in which `start` visits them.
Plan strided_copy(const Cursor& start) {
  return {[start](Call& call) {
    const Input x = call.in(0);
    const Output y = call.out();
    Cursor cursor = start;
    for (int64_t i = 0, count = y.count(); i < count; ++i, call.tick()) {
      copy(x, cursor.next(), y, i);
    }
  }};
}

// The index that stands in for one outside [0, size), or -1 for the constant.
int64_t padded_index(op::Pad::Mode mode, int64_t index, int64_t size) {
  if (index >= 0 && index < size) return index;
  switch (mode) {
    case op::Pad::Mode::kConstant:
      return -1;
    case op::Pad::Mode::kEdge:
      return index < 0 ? 0 : size - 1;
    case op::Pad::Mode::kWrap:
      return floor_mod(index, size);
    case op::Pad::Mode::kReflect:
      break;
  }
  if (size == 1) return 0;
  const int64_t period = 2 * (size - 1);
  const int64_t phase = floor_mod(index, period);
  return phase < size ? phase : period - phase;
}

int64_t checked_index(const Input& indices, int64_t i, int64_t size, bool from_end) {
  const auto index = indices.get<int64_t>(i);
  if (!from_end && (index < 0 || index >= size)) {
    fail(Code::kInvalidInput, "index ", index, " is outside the table, which has ", size,
         " entries");
  }
  if (index < -size || index >= size) {
    fail(Code::kInvalidInput, "index ", index, " is out of range for an axis of size ", size);
  }
  return index < 0 ? index + size : index;
}

// Calls body(in x, in the gathered tensor, count) for each run of elements that a Gather reads.
void for_each_gathered(Call& call, int axis, bool elementwise, bool from_end,
                       FunctionRef<void(int64_t, int64_t, int64_t)> body) {
  const Dims& shape = call.in(0).shape;
  const Input indices = call.in(1);
  const int64_t count = indices.count();
  const int64_t size = shape[axis];
  const int64_t inner = element_count(shape, axis + 1, shape.size());
  if (elementwise) {
    Dims strides = dense_strides(shape);
    strides[axis] = 0;
    Cursor cursor(indices.shape, strides);
    for (int64_t i = 0; i < count; ++i, call.tick()) {
      body(cursor.next() + checked_index(indices, i, size, from_end) * inner, i, 1);
    }
    return;
  }
  for (int64_t row = 0, rows = element_count(shape, 0, axis); row < rows; ++row) {
    for (int64_t i = 0; i < count; ++i, call.tick(inner)) {
      body((row * size + checked_index(indices, i, size, from_end)) * inner,
           (row * count + i) * inner, inner);
    }
  }
}

BinaryFn function_of(op::Scatter::Combine combine) {
  if (combine == op::Scatter::Combine::kAdd) return BinaryFn::kAdd;
  if (combine == op::Scatter::Combine::kMul) return BinaryFn::kMul;
  return combine == op::Scatter::Combine::kMin ? BinaryFn::kMin : BinaryFn::kMax;
}

}  // namespace

Plan plan(const op::Transpose& op, const BindContext& context) {
  return strided_copy({context.outputs[0], permuted(dense_strides(context.inputs[0]), op.order)});
}

Plan plan(const op::Broadcast& /*op*/, const BindContext& context) {
  return strided_copy(Cursor::broadcasting(context.inputs[0], context.outputs[0]));
}

Plan plan(const op::Slice& op, const BindContext& context) {
  const Dims& shape = context.outputs[0];
  const Dims start = context.evaluate(op.start);
  Dims strides = dense_strides(context.inputs[0]);
  int64_t offset = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    offset += start[axis] * strides[axis];
    // A step that is never taken may be of any size.
    strides[axis] *= shape[axis] > 1 ? op.step[axis] : 0;
  }
  return strided_copy({shape, strides, offset});
}

Plan plan(const op::Pad& op, const BindContext& context) {
  if (op.mode != op::Pad::Mode::kConstant && element_count(context.inputs[0]) == 0) {
    fail(Code::kInvalidInput, "an empty tensor can be padded only with a constant");
  }
  return {[&op, begin = context.evaluate(op.begin)](Call& call) {
    const Input x = call.in(0);
    const Output y = call.out();
    Cursor cursor(y.shape);
    for (int64_t i = 0, count = y.count(); i < count; ++i, cursor.next(), call.tick()) {
      int64_t from = 0;
      for (int axis = 0; axis < x.rank() && from >= 0; ++axis) {
        const int64_t size = x.shape[axis];
        const int64_t index = padded_index(op.mode, cursor.index()[axis] - begin[axis], size);
        from = index < 0 ? -1 : from * size + index;
      }
      if (from < 0) {
        copy(call.in(1), 0, y, i);
      } else {
        copy(x, from, y, i);
      }
    }
  }};
}

Plan plan(const op::Concat& op, const BindContext& /*context*/) {
  return {[&op](Call& call) {
    const Output y = call.out();
    const int64_t rows = element_count(y.shape, 0, op.axis);
    const int64_t width = y.count() / rows;
    int64_t column = 0;
    for (size_t k = 0; k < call.input_count(); ++k) {
      const Input part = call.in(k);
      const int64_t part_width = part.count() / rows;
      for (int64_t row = 0; row < rows; ++row, call.tick(1 + part_width)) {
        copy(part, row * part_width, y, row * width + column, part_width);
      }
      column += part_width;
    }
  }};
}

Plan plan(const op::Gather& op, const BindContext& /*context*/) {
  return {[&op](Call& call) {
    for_each_gathered(call, op.axis, op.elementwise, op.from_end,
                      [&](int64_t from, int64_t to, int64_t count) {
                        copy(call.in(0), from, call.out(), to, count);
                      });
  }};
}

Plan plan(const op::Scatter& op, const BindContext& /*context*/) {
  return {[&op](Call& call) {
    const Input updates = call.in(2);
    const Output y = call.out();
    copy(call.in(0), 0, y, 0, y.count());
    for_each_gathered(call, op.axis, op.elementwise, true,
                      [&](int64_t to, int64_t from, int64_t count) {
                        if (op.combine == op::Scatter::Combine::kReplace) {
                          copy(updates, from, y, to, count);
                          return;
                        }
                        with_number_type(y.dtype, [&]<class Number>(Number) {
                          for (int64_t i = 0; i < count; ++i) {
                            y.set(to + i, apply(function_of(op.combine), y.get<Number>(to + i),
                                                updates.get<Number>(from + i), y.dtype));
                          }
                        });
                      });
  }};
}

}  // namespace twite::reference
