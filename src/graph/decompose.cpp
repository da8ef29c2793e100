#include "graph/decompose.h"

#include "base/error.h"
#include "graph/make.h"

namespace twite {
namespace {

Value softmax(const op::Softmax& op, Value x) {
  const Value shifted = x - make::reduce(x, Reduction::kMax, {op.axis});
  const Value powers = make::map(shifted, UnaryFn::kExp);
  const auto sum = [&](Value terms) { return make::reduce(terms, Reduction::kSum, {op.axis}); };
  if (!op.log) return powers / sum(powers);
  // The largest element's 1 stays out of the sum, where it would round a small rest away.
  const Value ones =
      make::cast(make::binary(BinaryFn::kEqual, shifted, make::scalar_like(x, 0)), x.dtype());
  return shifted - make::map(sum(powers - ones) + (sum(ones) - 1), UnaryFn::kLog1p);
}

Value normalize(const op::Normalize& op, Value x) {
  if (op.center) x = x - make::reduce(x, Reduction::kMean, op.axes);
  const Value variance = make::reduce(x * x, Reduction::kMean, op.axes);
  return x / make::map(variance + op.epsilon, UnaryFn::kSqrt);
}

}  // namespace

bool has_decomposition(const Op& op) {
  return std::holds_alternative<op::Softmax>(op) || std::holds_alternative<op::Normalize>(op);
}

std::vector<Value> decompose(const Op& op, std::span<const Value> operands) {
  if (!has_decomposition(op)) fail(Code::kInternal, op_name(op), " has no decomposition");
  // The steps between would overflow or lose too much in 16 bits.
  const DType dtype = operands[0].dtype();
  const Value x = make::cast(operands[0], dtype == DType::kF64 ? dtype : DType::kF32);
  const auto* as_softmax = std::get_if<op::Softmax>(&op);
  const Value y = as_softmax ? softmax(*as_softmax, x) : normalize(std::get<op::Normalize>(op), x);
  return {make::cast(y, dtype)};
}

}  // namespace twite
