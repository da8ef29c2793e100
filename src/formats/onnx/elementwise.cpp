// Arithmetic, comparisons, logic and casts.
#include "formats/lowering/formulas.h"
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

template <UnaryFn Fn>
Results unary(const Call& call) {
  return {make::map(call.input(0), Fn)};
}

template <BinaryFn Fn>
Results binary(const Call& call) {
  return {make::binary(Fn, call.input(0), call.input(1))};
}

template <BinaryFn Fn>
Results swapped(const Call& call) {
  return {make::binary(Fn, call.input(1), call.input(0))};
}

template <BinaryFn Fn>
Results variadic(const Call& call) {
  Value total = call.input(0);
  for (Value operand : call.inputs(1)) total = make::binary(Fn, total, operand);
  return {total};
}

Results mean(const Call& call) {
  return {variadic<BinaryFn::kAdd>(call)[0] / static_cast<double>(call.inputs().size())};
}

// The exponent may have another type than the base, and the result has the base's.
Results power(const Call& call) {
  const Value base = call.input(0);
  const Value exponent = call.input(1);
  const bool needs_floats = is_float(base.dtype()) || is_float(exponent.dtype());
  const Value x = needs_floats && base.dtype() != exponent.dtype() ? widened(base) : base;
  const Value result = make::binary(BinaryFn::kPow, x, make::cast(exponent, x.dtype()));
  return {make::cast(result, base.dtype())};
}

Results modulo(const Call& call) {
  return call.flag("fmod") ? binary<BinaryFn::kRem>(call) : binary<BinaryFn::kMod>(call);
}

Results bit_shift(const Call& call) {
  return call.text("direction") == "LEFT" ? binary<BinaryFn::kShiftLeft>(call)
                                          : binary<BinaryFn::kShiftRight>(call);
}

Results is_infinite(const Call& call) {
  const Value x = call.input(0);
  const Value zero = make::scalar_like(x, 0);
  Value result = make::map(x, UnaryFn::kIsInf);
  if (!call.flag("detect_negative", true)) {
    result = make::binary(BinaryFn::kAnd, result, make::binary(BinaryFn::kLess, zero, x));
  }
  if (!call.flag("detect_positive", true)) {
    result = make::binary(BinaryFn::kAnd, result, make::binary(BinaryFn::kLess, x, zero));
  }
  return {result};
}

Results where(const Call& call) {
  return {make::select(call.input(0), call.input(1), call.input(2))};
}

Results cast(const Call& call) { return {make::cast(call.input(0), call.dtype("to"))}; }
Results cast_like(const Call& call) { return {make::cast(call.input(0), call.input(1).dtype())}; }

// ---- Retired from the standard, but still in published files

Results affine(const Call& call) {
  return {call.input(0) * call.real("alpha", 1) + call.real("beta", 0)};
}

Results scale(const Call& call) { return {call.input(0) * call.real("scale", 1)}; }

Results image_scaler(const Call& call) {
  const Value x = call.input(0, 2) * call.real("scale", 1);
  const std::vector<float> bias = call.reals("bias");
  if (bias.empty()) return {x};
  const std::vector<double> values(bias.begin(), bias.end());
  const Tensor list = Tensor::from_floats(x.dtype(), {std::ssize(values)}, values);
  return {x + per_channel(make::constant(call.builder(), list), x)};
}

constexpr Operator kElementwiseOperators[] = {
    {"Abs", unary<UnaryFn::kAbs>, 1},
    {"Acos", unary<UnaryFn::kAcos>, 1},
    {"Acosh", unary<UnaryFn::kAcosh>, 1},
    {"Add", binary<BinaryFn::kAdd>, 2},
    {"Affine", affine, 1, "alpha beta"},
    {"And", binary<BinaryFn::kAnd>, 2},
    {"Asin", unary<UnaryFn::kAsin>, 1},
    {"Asinh", unary<UnaryFn::kAsinh>, 1},
    {"Atan", unary<UnaryFn::kAtan>, 1},
    {"Atanh", unary<UnaryFn::kAtanh>, 1},
    {"BitShift", bit_shift, 2, "direction=LEFT|RIGHT"},
    {"BitwiseAnd", binary<BinaryFn::kAnd>, 2},
    {"BitwiseNot", unary<UnaryFn::kNot>, 1},
    {"BitwiseOr", binary<BinaryFn::kOr>, 2},
    {"BitwiseXor", binary<BinaryFn::kXor>, 2},
    // Only casts to the 8-bit floats, which are refused, saturate or have a rounding mode.
    {"Cast", cast, 1, "to=TYPE saturate round_mode"},
    {"CastLike", cast_like, 2, "saturate round_mode"},
    {"Ceil", unary<UnaryFn::kCeil>, 1},
    {"Cos", unary<UnaryFn::kCos>, 1},
    {"Cosh", unary<UnaryFn::kCosh>, 1},
    {"Div", binary<BinaryFn::kDiv>, 2},
    {"Equal", binary<BinaryFn::kEqual>, 2},
    {"Erf", unary<UnaryFn::kErf>, 1},
    {"Exp", unary<UnaryFn::kExp>, 1},
    {"Expm1", unary<UnaryFn::kExpm1>, 1},
    {"Floor", unary<UnaryFn::kFloor>, 1},
    {"Greater", swapped<BinaryFn::kLess>, 2},
    {"GreaterOrEqual", swapped<BinaryFn::kLessEqual>, 2},
    {"ImageScaler", image_scaler, 1, "bias scale"},
    {"IsInf", is_infinite, 1, "detect_negative detect_positive"},
    {"IsNaN", unary<UnaryFn::kIsNan>, 1},
    {"Less", binary<BinaryFn::kLess>, 2},
    {"LessOrEqual", binary<BinaryFn::kLessEqual>, 2},
    {"Log", unary<UnaryFn::kLog>, 1},
    {"Log1p", unary<UnaryFn::kLog1p>, 1},
    {"Max", variadic<BinaryFn::kMax>, kAnyNumber},
    {"Mean", mean, kAnyNumber},
    {"Min", variadic<BinaryFn::kMin>, kAnyNumber},
    {"Mod", modulo, 2, "fmod=0|1"},
    {"Mul", binary<BinaryFn::kMul>, 2},
    {"Neg", unary<UnaryFn::kNeg>, 1},
    {"Not", unary<UnaryFn::kNot>, 1},
    {"Or", binary<BinaryFn::kOr>, 2},
    {"Pow", power, 2},
    {"Reciprocal", unary<UnaryFn::kReciprocal>, 1},
    {"Round", unary<UnaryFn::kRound>, 1},
    {"Scale", scale, 1, "scale"},
    {"Sigmoid", unary<UnaryFn::kSigmoid>, 1},
    {"Sign", unary<UnaryFn::kSign>, 1},
    {"Sin", unary<UnaryFn::kSin>, 1},
    {"Sinh", unary<UnaryFn::kSinh>, 1},
    {"Softplus", unary<UnaryFn::kSoftplus>, 1},
    {"Sqrt", unary<UnaryFn::kSqrt>, 1},
    {"Sub", binary<BinaryFn::kSub>, 2},
    {"Sum", variadic<BinaryFn::kAdd>, kAnyNumber},
    {"Tan", unary<UnaryFn::kTan>, 1},
    {"Tanh", unary<UnaryFn::kTanh>, 1},
    {"Where", where, 3},
    {"Xor", binary<BinaryFn::kXor>, 2},
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace twite::onnx
