// Arithmetic, comparisons and casts. Operands broadcast as in NumPy.
#include <cmath>

#include "formats/tflite/int16_functions.h"

namespace twite::tflite {
namespace {

// If one has a scale, so must the other.
std::pair<Value, Value> operand_pair(const Call& call) {
  if (!call.input_info(0).coding && !call.input_info(1).coding)
    return {call.input(0), call.input(1)};
  return {call.floats(0), call.floats(1)};
}

Value combined(const Call& call, BinaryFn fn) {
  const auto [a, b] = operand_pair(call);
  return make::binary(fn, a, b);
}

template <BinaryFn Fn>
Results binary(const Call& call) {
  return {combined(call, Fn)};
}

// pot_scale_int16 only chooses between two of LiteRT's kernels.
template <BinaryFn Fn>
Results arithmetic(const Call& call) {
  return {activated(combined(call, Fn), call.choice(0))};
}

Results multiply(const Call& call) {
  if (call.input_info(0).kind != TensorInfo::Kind::kComplex)
    return arithmetic<BinaryFn::kMul>(call);
  const auto part = [&](size_t input, int64_t which) {
    return make::slice(call.raw(input, 1), -1, which, 1);
  };
  const std::array parts{part(0, 0) * part(1, 0) - part(0, 1) * part(1, 1),
                         part(0, 0) * part(1, 1) + part(0, 1) * part(1, 0)};
  return {make::concat(parts, -1)};
}

Results add_n(const Call& call) {
  Value sum = call.input(0);
  for (size_t i = 1; i < call.input_count(); ++i) sum = sum + call.input(i);
  return {sum};
}

Results floor_divide(const Call& call) {
  const auto [a, b] = operand_pair(call);
  if (is_float(a.dtype())) return {make::map(a / b, UnaryFn::kFloor)};
  return {(a - make::binary(BinaryFn::kMod, a, b)) / b};
}

Results squared_difference(const Call& call) {
  const Value difference = combined(call, BinaryFn::kSub);
  return {difference * difference};
}

template <BinaryFn Fn>
Results swapped(const Call& call) {
  const auto [a, b] = operand_pair(call);
  return {make::binary(Fn, b, a)};
}

Results not_equal(const Call& call) {
  return {make::map(combined(call, BinaryFn::kEqual), UnaryFn::kNot)};
}

// ---- One operand

template <UnaryFn Fn>
Results unary(const Call& call) {
  return {make::map(call.input(0), Fn)};
}

Results square(const Call& call) {
  const Value x = call.input(0);
  return {x * x};
}

Results exponential(const Call& call) {
  if (!is_int16_function(call)) return unary<UnaryFn::kExp>(call);
  return {int16_function(call, [](float x) { return std::exp(x); })};
}

Results logarithm(const Call& call) {
  if (!is_int16_function(call)) return unary<UnaryFn::kLog>(call);
  return {int16_function(call, [](float x) { return std::log(std::fmax(x, 0.0F)); })};
}

Results rsqrt(const Call& call) {
  if (is_int16_function(call)) {
    return {int16_function(call, [](float x) { return 1 / std::sqrt(x); })};
  }
  return {make::map(make::map(call.floats(0), UnaryFn::kSqrt), UnaryFn::kReciprocal)};
}

// It takes no notice of scales, and the tensors' types overrule its options.
Results cast(const Call& call) {
  const TensorInfo& to = call.output_info();
  const bool from_complex = call.input_info(0).kind == TensorInfo::Kind::kComplex;
  Value x = call.raw(0);
  if (to.kind != TensorInfo::Kind::kComplex) {
    if (from_complex) x = make::squeeze(make::slice(x, -1, 0, 1), {-1});
  } else if (!from_complex) {
    x = make::unsqueeze(x, {-1});
    x = make::concat(std::array{x, make::broadcast(make::scalar_like(x, 0), x.shape())}, -1);
  }
  return {make::cast(x, to.dtype)};
}

// ---- Three operands

Results select_v2(const Call& call) {
  return {make::select(call.raw(0), call.raw(1), call.raw(2))};
}

// A vector of conditions chooses along the first axis.
Results select_v1(const Call& call) {
  const int rank = call.raw(1).rank();
  if (call.raw(0).rank() != 1 || rank < 2) return select_v2(call);
  return {make::select(make::along_axis(call.raw(0), 0, rank), call.raw(1), call.raw(2))};
}

constexpr Operator kElementwiseOperators[] = {
    {"ABS", unary<UnaryFn::kAbs>, 1},
    {"ADD", arithmetic<BinaryFn::kAdd>, 2, 11, 2, Complex::kByParts},
    {"ADD_N", add_n, kAnyNumber},
    {"ATAN2", binary<BinaryFn::kAtan2>, 2},
    {"BITWISE_XOR", binary<BinaryFn::kXor>, 2},
    {"CAST", cast, 1, 37, 2, Complex::kWhole},
    {"CEIL", unary<UnaryFn::kCeil>, 1},
    {"COS", unary<UnaryFn::kCos>, 1},
    {"DIV", arithmetic<BinaryFn::kDiv>, 2, 29, 1},
    {"EQUAL", binary<BinaryFn::kEqual>, 2},
    {"EXP", exponential, 1},
    {"FLOOR", unary<UnaryFn::kFloor>, 1},
    {"FLOOR_DIV", floor_divide, 2},
    {"FLOOR_MOD", binary<BinaryFn::kMod>, 2},
    {"GREATER", swapped<BinaryFn::kLess>, 2},
    {"GREATER_EQUAL", swapped<BinaryFn::kLessEqual>, 2},
    {"LESS", binary<BinaryFn::kLess>, 2},
    {"LESS_EQUAL", binary<BinaryFn::kLessEqual>, 2},
    {"LOG", logarithm, 1},
    {"LOGICAL_AND", binary<BinaryFn::kAnd>, 2},
    {"LOGICAL_NOT", unary<UnaryFn::kNot>, 1},
    {"LOGICAL_OR", binary<BinaryFn::kOr>, 2},
    {"MAXIMUM", binary<BinaryFn::kMax>, 2},
    {"MINIMUM", binary<BinaryFn::kMin>, 2},
    {"MUL", multiply, 2, 21, 1, Complex::kWhole},
    {"NEG", unary<UnaryFn::kNeg>, 1},
    {"NOT_EQUAL", not_equal, 2},
    {"POW", binary<BinaryFn::kPow>, 2},
    {"PRELU", binary<BinaryFn::kPrelu>, 2},
    {"RIGHT_SHIFT", binary<BinaryFn::kShiftRight>, 2},
    {"ROUND", unary<UnaryFn::kRound>, 1},
    {"RSQRT", rsqrt, 1},
    {"SELECT", select_v1, 3},
    {"SELECT_V2", select_v2, 3},
    {"SIGN", unary<UnaryFn::kSign>, 1},
    {"SIN", unary<UnaryFn::kSin>, 1},
    {"SQRT", unary<UnaryFn::kSqrt>, 1},
    {"SQUARE", square, 1},
    {"SQUARED_DIFFERENCE", squared_difference, 2},
    {"SUB", arithmetic<BinaryFn::kSub>, 2, 28, 2, Complex::kByParts},
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace twite::tflite
