// The typing rules of the operators that exist for training.
#include "graph/typing.h"

namespace twite {
namespace {

Type two_rows_of(const Type& x) { return {x.dtype, {2, x.shape.back()}}; }

// Standardize's four operands, and then the gradient of its result and the sums, up to `count`.
void demand_standardizing(const op::Standardize& op, const Typing& in, size_t count) {
  in.demand_count(count);
  in.demand_same_dtype();
  Typing::demand_float(in[0]);
  Typing::demand_axis(0, in[0]);
  Typing::demand(op.activation.is_identity() || op.activation.fn == UnaryFn::kClamp,
                 "the activation is not a clamp");
  const Shape channels{in[0].shape.back()};
  const Shape rows = two_rows_of(in[0]).shape;
  const std::array<const Shape*, 6> wanted{&in[0].shape, &rows,        &channels,
                                           &channels,    &in[0].shape, &rows};
  for (size_t i = 1; i < count; ++i) {
    in.same_shape(in[i].shape, *wanted[i], "an operand does not fit the input");
  }
}

}  // namespace

Type rule(const op::Detach& /*op*/, const Typing& in) {
  if (in.count() == 1) return in[0];
  in.demand_count(2);
  in.demand_same_dtype();
  in.same_shape(in[1].shape, in[0].shape, "the stand-in does not fit the input");
  return in[0];
}

Type rule(const op::Dropout& op, const Typing& in) {
  if (in.count() != 1) in.demand_count(2);
  Typing::demand_float(in[0]);
  Typing::demand(op.share >= 0 && op.share <= 1, "the probability is not from 0 to 1");
  Typing::demand(in.count() == 1 || in[1] == Type{DType::kI64, {2}}, "the key is not int64 [2]");
  for (const int64_t axis : op.shared_axes) Typing::demand_axis(axis, in[0]);
  return in[0];
}

Type rule(const op::BatchNorm& op, const Typing& in) {
  in.demand_count(5);
  Typing::demand_axis(op.axis, in[0]);
  for (size_t i = 0; i < in.count(); ++i) Typing::demand_float(in[i]);
  for (size_t i = 1; i < in.count(); ++i) {
    in.same_shape(in[i].shape, {in[0].shape[op.axis]}, "a parameter does not fit the channels");
  }
  return in[0];
}

Type rule(const op::Moments& /*op*/, const Typing& in) {
  Typing::demand_float(in.only());
  Typing::demand_axis(0, in[0]);
  return two_rows_of(in[0]);
}

Type rule(const op::Standardize& op, const Typing& in) {
  demand_standardizing(op, in, 4);
  return in[0];
}

Type rule(const op::StandardizeSums& op, const Typing& in) {
  demand_standardizing(op.forward, in, 5);
  return two_rows_of(in[0]);
}

Type rule(const op::StandardizeGradient& op, const Typing& in) {
  demand_standardizing(op.forward, in, 6);
  return in[0];
}

}  // namespace twite
