#include <cmath>

#include "backends/reference/plan.h"

namespace twite::reference {
namespace {

// Calls body(element, entry) for each element of x, with the place of its scale and zero point.
template <class Body>
void for_each_quantized(Call& call, int block_axis, int64_t block, const Body& body) {
  const Dims& shape = call.in(0).shape;
  const Dims& entries = call.in(1).shape;
  const Dims strides = dense_strides(entries);
  Cursor cursor(shape);
  for (int64_t i = 0, count = element_count(shape); i < count; ++i, cursor.next(), call.tick()) {
    int64_t entry = 0;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (entries[axis] == 1) continue;
      const int64_t index = cursor.index()[axis];
      entry += (axis == block_axis && block > 1 ? index / block : index) * strides[axis];
    }
    body(i, entry);
  }
}

}  // namespace

Plan plan(const op::Map& op, const BindContext& /*context*/) {
  return {[&op](Call& call) {
    const Input x = call.in(0);
    const Output y = call.out();
    with_number_type(x.dtype, [&]<class Number>(Number) {
      for (int64_t i = 0, count = y.count(); i < count; ++i, call.tick()) {
        y.set(i, apply(op.unary, x.get<Number>(i), x.dtype));
      }
    });
  }};
}

Plan plan(const op::Binary& op, const BindContext& /*context*/) {
  return {[&op](Call& call) {
    const Input a = call.in(0);
    const Input b = call.in(1);
    const Output y = call.out();
    Cursor in_a = Cursor::broadcasting(a.shape, y.shape);
    Cursor in_b = Cursor::broadcasting(b.shape, y.shape);
    with_number_type(a.dtype, [&]<class Number>(Number) {
      for (int64_t i = 0, count = y.count(); i < count; ++i, call.tick()) {
        y.set(i, apply(op.fn, a.get<Number>(in_a.next()), b.get<Number>(in_b.next()), a.dtype));
      }
    });
  }};
}

Plan plan(const op::Select& /*op*/, const BindContext& /*context*/) {
  return {[](Call& call) {
    const Input condition = call.in(0);
    const Input a = call.in(1);
    const Input b = call.in(2);
    const Output y = call.out();
    Cursor in_condition = Cursor::broadcasting(condition.shape, y.shape);
    Cursor in_a = Cursor::broadcasting(a.shape, y.shape);
    Cursor in_b = Cursor::broadcasting(b.shape, y.shape);
    for (int64_t i = 0, count = y.count(); i < count; ++i, call.tick()) {
      const int64_t from_a = in_a.next();
      const int64_t from_b = in_b.next();
      const bool chosen = condition.get<int64_t>(in_condition.next()) != 0;
      copy(chosen ? a : b, chosen ? from_a : from_b, y, i);
    }
  }};
}

Plan plan(const op::Cast& /*op*/, const BindContext& /*context*/) {
  return {[](Call& call) {
    constexpr int64_t kPiece = 4096;  // Even, so that each piece starts on a byte.
    const Input x = call.in(0);
    const Output y = call.out();
    for (int64_t i = 0, count = y.count(); i < count; i += kPiece, call.tick(kPiece)) {
      convert(x.dtype, static_cast<const std::byte*>(x.data) + byte_size(x.dtype, i), y.dtype,
              static_cast<std::byte*>(y.data) + byte_size(y.dtype, i), std::min(kPiece, count - i));
    }
  }};
}

Plan plan(const op::Quantize& op, const BindContext& /*context*/) {
  return {[&op](Call& call) {
    const Input x = call.in(0);
    const Input scale = call.in(1);
    const Input zero_point = call.in(2);
    for_each_quantized(call, op.axis, op.block, [&](int64_t i, int64_t entry) {
      double quotient = x.get<double>(i) / scale.get<double>(entry);
      // A quotient that is a tie in float32 must be one here.
      if (scale.dtype != DType::kF64) quotient = static_cast<float>(quotient);
      set_saturated(call.out(), i, std::rint(quotient) + zero_point.get<double>(entry));
    });
  }};
}

Plan plan(const op::Dequantize& op, const BindContext& /*context*/) {
  return {[&op](Call& call) {
    const Input x = call.in(0);
    const Input scale = call.in(1);
    const Input zero_point = call.in(2);
    for_each_quantized(call, op.axis, op.block, [&](int64_t i, int64_t entry) {
      const double steps = x.get<double>(i) - zero_point.get<double>(entry);
      call.out().set(i, steps * scale.get<double>(entry));
    });
  }};
}

// The registers are float32, so that a chain gives just what its links would as nodes.
Plan plan(const op::Chain& op, const BindContext& /*context*/) {
  return {[&op](Call& call) {
    const Output y = call.out();
    Cursor cursors[op::Chain::kMaxOperands];
    for (size_t k = 0; k < call.input_count(); ++k) {
      cursors[k] = Cursor::broadcasting(call.in(k).shape, y.shape);
    }
    for (int64_t i = 0, count = y.count(); i < count; ++i, call.tick()) {
      double registers[op::Chain::kMaxOperands + op::Chain::kMaxLinks] = {};
      size_t used = 0;
      for (; used < call.input_count(); ++used) {
        registers[used] = call.in(used).get<double>(cursors[used].next());
      }
      for (const op::Chain::Link& link : op.links) {
        const Unary* unary = std::get_if<Unary>(&link.fn);
        const double a = registers[link.a];
        registers[used++] = static_cast<float>(
            unary != nullptr ? apply(*unary, a, y.dtype)
                             : apply(std::get<BinaryFn>(link.fn), a, registers[link.b], y.dtype));
      }
      y.set(i, registers[used - 1]);
    }
  }};
}

}  // namespace twite::reference
