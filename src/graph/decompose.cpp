#include "graph/decompose.h"

#include <limits>

#include "base/error.h"
#include "base/function_ref.h"
#include "graph/decompose_training.h"
#include "graph/make.h"
#include "graph/quantized.h"
#include "graph/visit.h"

namespace twite {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

Value in_primitives(const op::Softmax& op, std::span<const Value> operands) {
  const Value x = operands[0];
  const Value shifted = x - make::reduce(x, Reduction::kMax, {op.axis});
  const Value powers = make::map(shifted, UnaryFn::kExp);
  const auto sum = [&](Value terms) { return make::reduce(terms, Reduction::kSum, {op.axis}); };
  if (!op.log) return powers / sum(powers);
  // The largest element's 1 stays out of the sum, where it would round a small rest away.
  const Value ones =
      make::cast(make::binary(BinaryFn::kEqual, shifted, make::scalar_like(x, 0)), x.dtype());
  return shifted - make::map(sum(powers - ones) + (sum(ones) - 1), UnaryFn::kLog1p);
}

Value in_primitives(const op::Normalize& op, std::span<const Value> operands) {
  Value x = operands[0];
  if (op.center) x = x - make::reduce(x, Reduction::kMean, op.axes);
  const Value variance = make::reduce(x * x, Reduction::kMean, op.axes);
  return x / make::map(variance + op.epsilon, UnaryFn::kSqrt);
}

// Repeats each head of keys or values for the heads that it serves.
Value for_each_head(Value x, const Size& heads) {
  Shape shape = x.shape();
  if (shape[1] == heads) return x;
  const Shape grouped{shape[0], shape[1], floor_div(heads, shape[1]), shape[2], shape[3]};
  shape[1] = heads;
  return make::reshape(make::broadcast(make::unsqueeze(x, {2}), grouped), shape);
}

Value attend(const op::Attention& op, std::span<const Value> operands,
             FunctionRef<Value(Value)> weights_of) {
  Builder& builder = operands[0].builder();
  const auto operand = [&](size_t role) { return make::transpose(operands[role], op.order(role)); };
  const Value query = operand(op::Attention::kQuery);
  const Value key = for_each_head(operand(op::Attention::kKey), query.size(1));
  const Value value = for_each_head(operand(op::Attention::kValue), query.size(1));

  Value scores = builder.add(op::MatMul{.transpose_b = true}, {query, key}) * op.scale;
  if (op.softcap > 0) scores = make::map(scores / op.softcap, UnaryFn::kTanh) * op.softcap;
  if (operands.size() > 3) scores = scores + make::broadcast(operands[3], scores.shape());
  const Value masked = make::scalar_like(scores, kMasked);
  if (op.causal) {
    const Value last = make::iota(builder, query.size(2)) + make::size(builder, *op.causal);
    const Value seen = make::binary(BinaryFn::kLessEqual, make::iota(builder, key.size(2)),
                                    make::unsqueeze(last, {1}));
    scores = make::select(seen, scores, masked);
  }
  Value weights = weights_of(scores);
  if (op.zero_masked_rows) {
    const Value largest = make::reduce(scores, Reduction::kMax, {3});
    weights = make::select(make::binary(BinaryFn::kEqual, largest, masked),
                           make::scalar_like(scores, 0), weights);
  }
  return make::transpose(make::matmul(weights, value),
                         inverse_permutation(op.order(op::Attention::kResult)));
}

Value in_primitives(const op::Attention& op, std::span<const Value> operands) {
  return attend(op, operands,
                [](Value scores) { return in_primitives(op::Softmax{3}, {&scores, 1}); });
}

Value in_primitives(const op::Rotary& op, std::span<const Value> operands) {
  const Value x = operands[0];
  const Size half = floor_div(x.size(-1), 2);
  const Size rows = product(std::span<const Size>(x.shape()).first(x.rank() - 1));
  const Value pairs =
      make::reshape(x, op.interleaved ? Shape{rows, half, 2} : Shape{rows, 2, half});
  const int axis = op.interleaved ? 2 : 1;
  const std::array parts{make::map(make::slice(pairs, axis, 1, 1), UnaryFn::kNeg),
                         make::slice(pairs, axis, 0, 1)};
  const Value turned = make::reshape(make::concat(parts, axis), x.shape());
  return x * make::broadcast(operands[1], x.shape()) +
         turned * make::broadcast(operands[2], x.shape());
}

template <class AnyOp>
concept Composite = requires(const AnyOp& op) { in_primitives(op, {}); };

template <class AnyOp>
concept Layer = requires(const AnyOp& op) { layer_in_primitives(op, {}); };

// The steps between would overflow or lose too much in 16 bits.
std::vector<Value> widened(std::span<const Value> operands) {
  const DType computed = operands[0].dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
  std::vector<Value> wide;
  for (Value x : operands) wide.push_back(is_float(x.dtype()) ? make::cast(x, computed) : x);
  return wide;
}

Value in_float(const op::Quantized& op, std::span<const Value> operands) {
  Builder& builder = make::innermost(operands);
  std::span<const Value> grids = operands.subspan(op.operands.size());
  // Sums of 32 bits are exact only in float64.
  const bool gives_sums = op.result && operands.back().dtype() == DType::kI32;
  const DType computed = gives_sums ? DType::kF64 : DType::kF32;
  std::vector<Value> floats;
  for (const std::optional<op::Dequantize>& dequantize : op.operands) {
    const Value x = operands[floats.size()];
    floats.push_back(
        dequantize ? builder.add(*dequantize, {x, make::cast(grids[0], computed), grids[1]}) : x);
    if (dequantize) grids = grids.subspan(2);
  }
  const Op inner = float_op(op);
  Value y = has_decomposition(inner) ? decompose(inner, floats)[0] : builder.add(inner, floats);
  if (gives_sums) return make::cast(y, DType::kI32);
  y = builder.add(op::Map{op.activation}, {y});
  return op.result ? builder.add(*op.result, {y, grids[0], grids[1]}) : y;
}

}  // namespace

bool has_decomposition(const Op& op) {
  if (std::holds_alternative<op::Quantized>(op)) return true;
  return visit_op([]<class AnyOp>(const AnyOp&) { return Composite<AnyOp> || Layer<AnyOp>; }, op);
}

std::vector<Value> decompose(const Op& op, std::span<const Value> operands) {
  const bool idle_dropout = std::holds_alternative<op::Dropout>(op) && operands.size() == 1;
  if (idle_dropout || std::holds_alternative<op::Detach>(op)) return {operands[0]};
  if (const auto* quantized = std::get_if<op::Quantized>(&op)) {
    return {in_float(*quantized, operands)};
  }
  const std::vector<Value> wide = widened(operands);
  const auto expand = [&]<class AnyOp>(const AnyOp& each) -> Value {
    if constexpr (Composite<AnyOp>) return in_primitives(each, wide);
    if constexpr (Layer<AnyOp>) return layer_in_primitives(each, wide);
    fail(Code::kInternal, op_name(op), " has no decomposition");
  };
  return {make::cast(visit_op(expand, op), operands[0].dtype())};
}

Value attention_with_dropout(const op::Attention& op, std::span<const Value> operands,
                             const op::Dropout& dropout, Value key) {
  const Value y = attend(op, widened(operands), [&](Value scores) {
    Builder& builder = scores.builder();
    return builder.add(dropout, {builder.add(op::Softmax{3}, {scores}), key});
  });
  return make::cast(y, operands[0].dtype());
}

}  // namespace twite
