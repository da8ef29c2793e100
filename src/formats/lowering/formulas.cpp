#include "formats/lowering/formulas.h"

#include "formats/lowering/expect.h"
#include "graph/make.h"

namespace twite::lowering {

Value widened(Value x) {
  const bool narrow = is_float(x.dtype()) && x.dtype() != DType::kF64;
  return make::cast(x, narrow ? DType::kF32 : DType::kF64);
}

Value norm_power(Value x, double p) {
  expect(p != 0, "the norm's p is 0");
  if (p == 2) return x * x;
  const Value magnitude = make::map(x, UnaryFn::kAbs);
  if (p == 1) return magnitude;
  return make::binary(BinaryFn::kPow, magnitude, make::scalar_like(x, p));
}

Value norm_root(Value x, double p) {
  if (p == 1) return x;
  if (is_float(x.dtype())) x = with_gradient_of(x, make::binary(BinaryFn::kGate, x, x));
  if (p == 2) return make::map(x, UnaryFn::kSqrt);
  return make::binary(BinaryFn::kPow, x, make::scalar_like(x, 1 / p));
}

Value with_gradient_of(Value x, Value stand_in) {
  if (!is_float(x.dtype())) return x;
  return x.builder().add(op::Detach{}, {x, make::broadcast(stand_in, x.shape())});
}

Value celu_of(Value x, float alpha) {
  expect(alpha != 0, "its alpha is 0");
  if (alpha > 0) return make::map(x / alpha, UnaryFn::kElu, 1) * alpha;
  const Value curve = (make::map(x / alpha, UnaryFn::kExp) - 1) * alpha;
  return make::select(make::binary(BinaryFn::kLess, x, make::scalar_like(x, 0)), curve, x);
}

Value mish_of(Value x) { return x * make::map(make::map(x, UnaryFn::kSoftplus), UnaryFn::kTanh); }

Moments moments_of(Value x, const Dims& axes) {
  const Value mean = make::reduce(x, Reduction::kMean, axes);
  const Value deviation = x - mean;
  return {mean, make::reduce(deviation * deviation, Reduction::kMean, axes)};
}

Value positions(Builder& builder, const Size& count, int axis, int rank) {
  return make::along_axis(make::iota(builder, count), axis, rank);
}

Value triangle_of(Value x, Value limit, bool upper) {
  const Value diagonal =
      positions(x.builder(), x.size(-1), 1, 2) - positions(x.builder(), x.size(-2), 0, 2);
  const Value kept = upper ? make::binary(BinaryFn::kLessEqual, limit, diagonal)
                           : make::binary(BinaryFn::kLessEqual, diagonal, limit);
  return make::select(kept, x, make::scalar_like(x, 0));
}

Dims axes_from(int first, Value x) {
  Dims axes;
  for (int axis = first; axis < x.rank(); ++axis) axes.push_back(axis);
  return axes;
}

Value per_channel(Value list, Value x) {
  return make::along_axis(list_by_channel(list, x), 1, x.rank());
}

Value list_by_channel(Value list, Value x) {
  const Size count = product(list.shape());
  x.builder().require_equal(count, x.size(1),
                            "a scale, bias or statistic does not have one value for each channel");
  return make::reshape(list, {count});
}

Value dropout_mask(const op::Dropout& dropout, Value x, Value key) {
  Builder& builder = x.builder();
  const Value ones = make::broadcast(make::scalar(builder, DType::kF32, 1), x.shape());
  return make::cast(key ? builder.add(dropout, {ones, key}) : ones, DType::kBool);
}

}  // namespace twite::lowering
