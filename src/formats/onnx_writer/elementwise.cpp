// Elementwise functions: ONNX's operator where it has one, and otherwise a formula.
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/error.h"
#include "formats/onnx_writer/step.h"
#include "graph/make.h"

namespace twite::onnx_writer {
namespace {

template <class Fn>
struct Direct {
  Fn fn;
  const char* type;
  Types takes = kFloats;
};

constexpr Types kSigned = kWideNumbers | types_of(DType::kI8, DType::kI16);
constexpr Types kOrdered = kCommonNumbers | types_of(DType::kU32, DType::kU64);
constexpr Types kIntegers = kNumbers & ~kFloats;

constexpr Direct<UnaryFn> kDirectUnary[] = {
    {UnaryFn::kAbs, "Abs", kNumbers},
    {UnaryFn::kNeg, "Neg", kSigned},
    {UnaryFn::kSign, "Sign", kNumbers},
    {UnaryFn::kFloor, "Floor"},
    {UnaryFn::kCeil, "Ceil"},
    {UnaryFn::kRound, "Round"},
    {UnaryFn::kSqrt, "Sqrt"},
    {UnaryFn::kReciprocal, "Reciprocal"},
    {UnaryFn::kExp, "Exp"},
    {UnaryFn::kLog, "Log"},
    {UnaryFn::kSin, "Sin"},
    {UnaryFn::kCos, "Cos"},

    {UnaryFn::kAsin, "Asin"},
    {UnaryFn::kAcos, "Acos"},
    {UnaryFn::kAtan, "Atan"},
    {UnaryFn::kSinh, "Sinh"},
    {UnaryFn::kCosh, "Cosh"},
    {UnaryFn::kTanh, "Tanh"},
    {UnaryFn::kAsinh, "Asinh"},
    {UnaryFn::kAcosh, "Acosh"},
    {UnaryFn::kAtanh, "Atanh"},

    {UnaryFn::kSigmoid, "Sigmoid"},
    {UnaryFn::kSoftplus, "Softplus"},
    {UnaryFn::kNot, "BitwiseNot", kIntegers},
};

constexpr Direct<BinaryFn> kDirectBinary[] = {
    {BinaryFn::kAdd, "Add", kNumbers},
    {BinaryFn::kSub, "Sub", kNumbers},
    {BinaryFn::kMul, "Mul", kNumbers},
    {BinaryFn::kDiv, "Div", kNumbers},
    {BinaryFn::kPow, "Pow", kWideNumbers},
    {BinaryFn::kMin, "Min", kOrdered},
    {BinaryFn::kMax, "Max", kOrdered},
    {BinaryFn::kEqual, "Equal", kNumbers | types_of(DType::kBool)},
    {BinaryFn::kLess, "Less", kNumbers},
    {BinaryFn::kLessEqual, "LessOrEqual", kNumbers},
    {BinaryFn::kAnd, "BitwiseAnd", kIntegers},
    {BinaryFn::kOr, "BitwiseOr", kIntegers},
    {BinaryFn::kXor, "BitwiseXor", kIntegers},
};

// ---- Formulas

Value below(Value a, Value b) { return make::binary(BinaryFn::kLess, a, b); }
Value below(Value a, double b) { return below(a, make::scalar_like(a, b)); }
Value is_zero(Value x) { return make::binary(BinaryFn::kEqual, x, make::scalar_like(x, 0)); }
Value magnitude(Value x) { return make::map(x, UnaryFn::kAbs); }
Value negative_of(Value x) { return make::map(x, UnaryFn::kNeg); }

// Near 0, where `plain` cancels, x + c[0] x^2 + c[1] x^3 + c[2] x^4 takes its place.
Value with_series(Value x, Value plain, const std::array<double, 3>& c) {
  const Value near = below(magnitude(x), x.dtype() == DType::kF64 ? 4e-4 : 0.03);
  const Value small = make::select(near, x, make::scalar_like(x, 0));
  return make::select(near, (((small * c[2] + c[1]) * small + c[0]) * small + 1) * small, plain);
}

// The Fourier series
// 2 / pi * (h x + the sum of exp(-(n h)^2) / n * sin(2 n h x)). Up to 6, where erf rounds to 1,
// what these terms leave out is below float64's precision.
Value erf_series(Value x) {
  constexpr double kStep = 0.25;
  constexpr int kTerms = 24;
  std::vector<double> rates;
  std::vector<double> weights;
  for (int n = 1; n <= kTerms; ++n) {
    rates.push_back(2 * n * kStep);
    weights.push_back(std::exp(-n * n * kStep * kStep) / n);
  }
  const auto row = [&](const std::vector<double>& values) {
    return make::constant(x.builder(), Tensor::from_floats(x.dtype(), {kTerms}, values));
  };
  const Value near = make::map(x, UnaryFn::kClamp, -6, 6);
  const Value waves = make::map(make::unsqueeze(near, {-1}) * row(rates), UnaryFn::kSin);
  const Value sum = make::reduce(waves * row(weights), Reduction::kSum, {x.rank()});
  const Value series = (near * kStep + make::reshape(sum, x.shape())) * (2 / std::numbers::pi);
  return make::select(below(magnitude(x), 6), series, make::map(near / 6, UnaryFn::kRound));
}

Value unary_formula(const Unary& unary, Value x) {
  using enum UnaryFn;
  switch (unary.fn) {
    case kExpm1:
      return with_series(x, make::map(x, kExp) - 1, {1.0 / 2, 1.0 / 6, 1.0 / 24});
    case kLog1p:
      return with_series(x, make::map(x + 1, kLog), {-1.0 / 2, 1.0 / 3, -1.0 / 4});
    case kTan:
      return make::map(x, kSin) / make::map(x, kCos);
    case kErf:
      return erf_series(x);
    case kHardSigmoid:
      return make::map(x * unary.alpha + unary.beta, kClamp, 0, 1);
    case kHardSwish:
      return x * make::map(x, kHardSigmoid, unary.alpha, unary.beta);
    case kSilu:
      return x * make::map(x, kSigmoid);
    case kGelu:
      return x * (make::map(x / std::numbers::sqrt2, kErf) + 1) * 0.5;
    case kGeluTanh: {
      const Value inner = (x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi);
      return x * (make::map(inner, kTanh) + 1) * 0.5;
    }
    case kInside: {
      const Value above = below(make::scalar_like(x, unary.alpha), x);
      return make::cast(make::binary(BinaryFn::kAnd, above, below(x, unary.beta)), x.dtype());
    }
    default:
      fail(Code::kUnsupported, "ONNX has no operator for ", row_of(unary.fn).name);
  }
}

Value atan2_formula(Value y, Value x) {
  // The reciprocal shows the sign of a zero.
  const auto has_sign = [](Value v) {
    return make::binary(BinaryFn::kOr, below(v, 0), below(make::map(v, UnaryFn::kReciprocal), 0));
  };
  // The quotient of two zeros, or of two infinities, is no number.
  const Value alike = make::binary(BinaryFn::kEqual, magnitude(y), magnitude(x));
  const Value slope =
      make::select(alike, make::map(magnitude(y), UnaryFn::kSign), magnitude(y) / magnitude(x));
  Value angle = make::map(slope, UnaryFn::kAtan);
  angle = make::select(has_sign(x), negative_of(angle) + std::numbers::pi, angle);
  return make::select(has_sign(y), negative_of(angle), angle);
}

// BitShift takes only unsigned types. A negative number is shifted right as its complement.
Value signed_shift(BinaryFn fn, Value a, Value count) {
  const Value x = make::cast(a, DType::kI64);
  const auto shifted = [&](Value bits) {
    const Value by = make::cast(make::cast(count, DType::kI64), DType::kU64);
    return make::cast(make::binary(fn, make::cast(bits, DType::kU64), by), DType::kI64);
  };
  if (fn == BinaryFn::kShiftLeft) return make::cast(shifted(x), a.dtype());
  const Value sign = negative_of(make::cast(below(x, 0), DType::kI64));
  const auto flipped = [&](Value bits) { return make::binary(BinaryFn::kXor, bits, sign); };
  return make::cast(flipped(shifted(flipped(x))), a.dtype());
}

Value binary_formula(BinaryFn fn, Value a, Value b) {
  using enum BinaryFn;
  switch (fn) {
    case kMod: {
      const Value rest = make::binary(kRem, a, b);
      const Value crossed = make::binary(kXor, below(rest, 0), below(b, 0));
      const Value adds = make::binary(kAnd, crossed, make::map(is_zero(rest), UnaryFn::kNot));
      return make::select(adds, rest + b, rest);
    }
    case kRem:
      return a - a / b * b;
    case kPrelu:
      return make::select(below(a, 0), a * b, a);
    case kGate:
      return make::select(is_zero(b), make::scalar_like(a, 0), a);
    case kAtan2:
      return atan2_formula(a, b);
    case kShiftLeft:
    case kShiftRight:
      return signed_shift(fn, a, b);
    default:
      fail(Code::kUnsupported, "ONNX has no operator for ", row_of(fn).name);
  }
}

// The steps of a formula would lose too much in 16 bits.
Value at_least_float32(Value x) {
  return is_float(x.dtype()) && dtype_bits(x.dtype()) < 32 ? make::cast(x, DType::kF32) : x;
}

// ---- Operators. These give null where ONNX has none.

Ref unary_operator(Emitter& out, const Unary& unary, Ref x) {
  using enum UnaryFn;
  const auto [fn, alpha, beta] = unary;
  const bool rounds = fn == kFloor || fn == kCeil || fn == kRound;
  if (fn == kIdentity || (rounds && !is_float(x->dtype))) return x;
  if (fn == kNot && x->dtype == DType::kBool) return out.add("Not", DType::kBool, {x});
  if (fn == kIsNan || fn == kIsInf) {
    return out.add(fn == kIsNan ? "IsNaN" : "IsInf", DType::kBool,
                   {out.widen(x, types_of(DType::kF32, DType::kF64))});
  }
  if (fn == kClamp) {
    if (alpha == 0 && beta == std::numeric_limits<float>::infinity()) {
      return out.compute("Relu", kFloats, {x});
    }
    return out.compute("Clip", kFloats,
                       {x, out.scalar(x->dtype, alpha), out.scalar(x->dtype, beta)});
  }
  if (fn == kLeakyRelu || fn == kElu) {
    return out.compute(fn == kElu ? "Elu" : "LeakyRelu", kFloats, {x}, {{"alpha", alpha}});
  }
  // Imports compute some functions of float32 in float64, for which ONNX Runtime lacks these.
  if (x->dtype != DType::kF64) {
    if (fn == kErf || fn == kTan) return out.compute(fn == kErf ? "Erf" : "Tan", kFloats, {x});
    if (fn == kHardSigmoid) {
      return out.compute("HardSigmoid", kFloats, {x}, {{"alpha", alpha}, {"beta", beta}});
    }
    if (fn == kHardSwish && alpha == 1.0F / 6 && beta == 0.5F) {
      return out.compute("HardSwish", kFloats, {x});
    }
  }
  for (const auto& row : kDirectUnary) {
    if (row.fn == fn) return out.compute(row.type, row.takes, {x});
  }
  return nullptr;
}

Ref binary_operator(BinaryFn fn, const Step& step, const Refs& operands) {
  using enum BinaryFn;
  Emitter& out = step.out;
  const DType dtype = operands[0]->dtype;
  if (dtype == DType::kBool && (fn == kAnd || fn == kOr || fn == kXor)) {
    return out.add(fn == kAnd ? "And" : (fn == kOr ? "Or" : "Xor"), dtype, operands);
  }
  if (fn == (is_float(dtype) ? kRem : kMod)) {
    return out.compute("Mod", kNumbers, operands, {{"fmod", fn == kRem ? 1 : 0}});
  }
  if (fn == kPrelu && is_float(dtype) && operands[0]->shape->size() == step.result().shape.size() &&
      step.type(0).shape == step.result().shape) {
    return out.compute("PRelu", kFloats, operands);
  }
  constexpr Types kUnsigned = types_of(DType::kU8, DType::kU16, DType::kU32, DType::kU64);
  if ((fn == kShiftLeft || fn == kShiftRight) && is_among(dtype, kUnsigned)) {
    const std::string_view direction = fn == kShiftLeft ? "LEFT" : "RIGHT";
    return out.add("BitShift", dtype, operands, {{"direction", direction}});
  }
  for (const auto& row : kDirectBinary) {
    if (row.fn != fn) continue;
    if (!row_of(fn).gives_bool) return out.compute(row.type, row.takes, operands);
    return out.add(row.type, DType::kBool,
                   {out.widen(operands[0], row.takes), out.widen(operands[1], row.takes)});
  }
  return nullptr;
}

// ONNX broadcasts across ranks, so one operand of the full rank is enough.
Refs broadcasting_operands(const Step& step, const Layout& layout) {
  Refs operands;
  bool full_rank = false;
  for (Ref x : step.operands()) {
    operands.push_back(unpadded(step.out, layout.enter(x)));
    full_rank |= operands.back()->shape->size() == x->shape->size();
  }
  if (!full_rank) operands[0] = layout.enter(step[0]);
  return operands;
}

}  // namespace

Ref say(const op::Map& op, const Step& step) {
  const Layout layout(step);
  if (Ref y = unary_operator(step.out, op.unary, layout.enter(step[0]))) return layout.leave(y);
  return step.expand([&](Values x) {
    return make::cast(unary_formula(op.unary, at_least_float32(x[0])), x[0].dtype());
  });
}

Ref say(const op::Binary& op, const Step& step) {
  for (const auto raise : {as_gemm, as_softmax, as_scaled_normalization}) {
    if (Ref y = raise(step)) return y;
  }
  const Layout layout(step);
  if (Ref y = binary_operator(op.fn, step, broadcasting_operands(step, layout))) {
    return layout.leave(y);
  }
  return step.expand([&](Values x) {
    const Value a = at_least_float32(x[0]);
    return make::cast(binary_formula(op.fn, a, at_least_float32(x[1])), x[0].dtype());
  });
}

Ref say(const op::Select& /*op*/, const Step& step) {
  Emitter& out = step.out;
  const Layout layout(step);
  Refs operands = broadcasting_operands(step, layout);
  for (const size_t i : {1, 2}) {
    operands[i] = out.widen(operands[i], kWideNumbers | types_of(DType::kU8));
  }
  return layout.leave(
      out.cast(out.add("Where", operands[1]->dtype, operands), step.result().dtype));
}

Ref say(const op::Cast& op, const Step& step) {
  if (Ref sums = as_integer_product(step)) return sums;
  const Layout layout(step);
  return layout.leave(step.out.cast(layout.enter(step[0]), op.dtype));
}

}  // namespace twite::onnx_writer
