#include "graph/functions.h"

#include <cmath>
#include <numbers>

#include "base/error.h"

namespace twite {
namespace {

// ---- Floats

// NaN stays NaN, and `high` wins if the bounds cross.
double clamp(double x, double low, double high) {
  const double raised = x < low ? low : x;
  return raised > high ? high : raised;
}

double sign(double x) {
  if (x > 0) return 1;
  return x < 0 ? -1 : x;
}

double sigmoid(double x) {
  const double small = std::exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

double softplus(double x) { return (x < 0 ? 0 : x) + std::log1p(std::exp(-std::abs(x))); }

// 1 + erf and 1 + tanh would cancel for negative x, so these use erfc and the sigmoid.
double gelu(double x) { return x * 0.5 * std::erfc(-x / std::numbers::sqrt2); }

double gelu_tanh(double x) {
  constexpr double kTwiceRootOfTwoOverPi = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid(kTwiceRootOfTwoOverPi * (x + 0.044715 * x * x * x));
}

double float_mod(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) == (b < 0) ? rest : rest + b;
}

// ---- Integers. Unsigned arithmetic wraps where signed would be undefined.

uint64_t bits(int64_t x) { return static_cast<uint64_t>(x); }
int64_t wrapped(uint64_t x) { return static_cast<int64_t>(x); }

bool is_negative(int64_t x, DType dtype) { return x < 0 && dtype != DType::kU64; }

bool is_less(int64_t a, int64_t b, DType dtype) {
  return dtype == DType::kU64 ? bits(a) < bits(b) : a < b;
}

int64_t same(int64_t x, DType /*dtype*/) { return x; }
int64_t negated(int64_t x, DType /*dtype*/) { return wrapped(0 - bits(x)); }
int64_t int_mul(int64_t a, int64_t b, DType /*dtype*/) { return wrapped(bits(a) * bits(b)); }

void check_divisor(int64_t divisor) {
  if (divisor == 0) fail(Code::kInvalidInput, "integer division by zero");
}

int64_t int_div(int64_t a, int64_t b, DType dtype) {
  check_divisor(b);
  if (dtype == DType::kU64) return wrapped(bits(a) / bits(b));
  return b == -1 ? negated(a, dtype) : a / b;
}

int64_t int_rem(int64_t a, int64_t b, DType dtype) {
  check_divisor(b);
  if (dtype == DType::kU64) return wrapped(bits(a) % bits(b));
  return b == -1 ? 0 : a % b;
}

int64_t int_mod(int64_t a, int64_t b, DType dtype) {
  const int64_t rest = int_rem(a, b, dtype);
  return rest != 0 && is_negative(rest, dtype) != is_negative(b, dtype) ? rest + b : rest;
}

// A negative exponent divides 1 by the power, rounding towards zero.
int64_t int_pow(int64_t base, int64_t exponent, DType dtype) {
  if (is_negative(exponent, dtype)) {
    check_divisor(base);
    if (base != 1 && base != -1) return 0;
  }
  uint64_t power = 1;
  uint64_t square = bits(base);
  for (uint64_t rest = bits(exponent); rest != 0; rest >>= 1) {
    if ((rest & 1) != 0) power *= square;
    square *= square;
  }
  return wrapped(power);
}

// As in NumPy, a count that is negative or past the width shifts every bit out.
int64_t shift_left(int64_t a, int64_t count, DType /*dtype*/) {
  return bits(count) < 64 ? wrapped(bits(a) << count) : 0;
}

int64_t shift_right(int64_t a, int64_t count, DType dtype) {
  if (is_negative(a, dtype)) return bits(count) < 64 ? a >> count : -1;
  return bits(count) < 64 ? wrapped(bits(a) >> count) : 0;
}

// ---- The tables

template <double (*Function)(double)>
double plain(double x, double /*alpha*/, double /*beta*/) {
  return Function(x);
}

constexpr UnaryRow kUnaryRows[] = {
    {UnaryFn::kIdentity, "identity", [](double x, double, double) { return x; }, same},
    {UnaryFn::kAbs, "abs", plain<::fabs>,
     [](int64_t x, DType dtype) { return is_negative(x, dtype) ? negated(x, dtype) : x; }},
    {UnaryFn::kNeg, "neg", [](double x, double, double) { return -x; }, negated},
    {UnaryFn::kSign, "sign", plain<sign>,
     [](int64_t x, DType dtype) { return is_negative(x, dtype) ? -1 : int64_t{x != 0}; }},
    {UnaryFn::kFloor, "floor", plain<::floor>, same},
    {UnaryFn::kCeil, "ceil", plain<::ceil>, same},
    {UnaryFn::kRound, "round", plain<::rint>, same},
    {UnaryFn::kSqrt, "sqrt", plain<::sqrt>},
    {UnaryFn::kReciprocal, "reciprocal", [](double x, double, double) { return 1 / x; }},
    {UnaryFn::kExp, "exp", plain<::exp>},
    {UnaryFn::kExpm1, "expm1", plain<::expm1>},
    {UnaryFn::kLog, "log", plain<::log>},
    {UnaryFn::kLog1p, "log1p", plain<::log1p>},
    {UnaryFn::kSin, "sin", plain<::sin>},
    {UnaryFn::kCos, "cos", plain<::cos>},
    {UnaryFn::kTan, "tan", plain<::tan>},
    {UnaryFn::kAsin, "asin", plain<::asin>},
    {UnaryFn::kAcos, "acos", plain<::acos>},
    {UnaryFn::kAtan, "atan", plain<::atan>},
    {UnaryFn::kSinh, "sinh", plain<::sinh>},
    {UnaryFn::kCosh, "cosh", plain<::cosh>},
    {UnaryFn::kTanh, "tanh", plain<::tanh>},
    {UnaryFn::kAsinh, "asinh", plain<::asinh>},
    {UnaryFn::kAcosh, "acosh", plain<::acosh>},
    {UnaryFn::kAtanh, "atanh", plain<::atanh>},
    {UnaryFn::kErf, "erf", plain<::erf>},
    {UnaryFn::kSigmoid, "sigmoid", plain<sigmoid>},
    {UnaryFn::kSoftplus, "softplus", plain<softplus>},
    {UnaryFn::kClamp, "clamp", clamp},
    {UnaryFn::kLeakyRelu, "leaky_relu",
     [](double x, double alpha, double) { return x < 0 ? alpha * x : x; }},
    {UnaryFn::kElu, "elu",
     [](double x, double alpha, double) { return x < 0 ? alpha * std::expm1(x) : x; }},
    {UnaryFn::kHardSigmoid, "hard_sigmoid",
     [](double x, double alpha, double beta) { return clamp(alpha * x + beta, 0, 1); }},
    {UnaryFn::kHardSwish, "hard_swish",
     [](double x, double alpha, double beta) { return x * clamp(alpha * x + beta, 0, 1); }},
    {UnaryFn::kSilu, "silu", [](double x, double, double) { return x * sigmoid(x); }},
    {UnaryFn::kGelu, "gelu", plain<gelu>},
    {UnaryFn::kGeluTanh, "gelu_tanh", plain<gelu_tanh>},
    {UnaryFn::kInside, "inside",
     [](double x, double alpha, double beta) -> double { return alpha < x && x < beta; }},
    {UnaryFn::kNot, "not", nullptr,
     [](int64_t x, DType dtype) { return dtype == DType::kBool ? int64_t{x == 0} : ~x; }},
    {UnaryFn::kIsNan, "is_nan", [](double x, double, double) -> double { return std::isnan(x); },
     nullptr, true},
    {UnaryFn::kIsInf, "is_inf", [](double x, double, double) -> double { return std::isinf(x); },
     nullptr, true},
};

constexpr BinaryRow kBinaryRows[] = {
    {BinaryFn::kAdd, "add", [](double a, double b) { return a + b; },
     [](int64_t a, int64_t b, DType) { return wrapped(bits(a) + bits(b)); }},
    {BinaryFn::kSub, "sub", [](double a, double b) { return a - b; },
     [](int64_t a, int64_t b, DType) { return wrapped(bits(a) - bits(b)); }},
    {BinaryFn::kMul, "mul", [](double a, double b) { return a * b; }, int_mul},
    {BinaryFn::kDiv, "div", [](double a, double b) { return a / b; }, int_div},
    {BinaryFn::kMod, "mod", float_mod, int_mod},
    {BinaryFn::kRem, "rem", ::fmod, int_rem},
    {BinaryFn::kPow, "pow", ::pow, int_pow},
    {BinaryFn::kMin, "min", [](double a, double b) { return b < a || std::isnan(b) ? b : a; },
     [](int64_t a, int64_t b, DType dtype) { return is_less(b, a, dtype) ? b : a; }},
    {BinaryFn::kMax, "max", [](double a, double b) { return a < b || std::isnan(b) ? b : a; },
     [](int64_t a, int64_t b, DType dtype) { return is_less(a, b, dtype) ? b : a; }},
    {BinaryFn::kPrelu, "prelu", [](double a, double b) { return a < 0 ? a * b : a; },
     [](int64_t a, int64_t b, DType dtype) {
       return is_negative(a, dtype) ? int_mul(a, b, dtype) : a;
     }},
    {BinaryFn::kGate, "gate", [](double a, double b) { return b != 0 ? a : 0; }},
    {BinaryFn::kAtan2, "atan2", ::atan2},
    {BinaryFn::kEqual, "equal", [](double a, double b) -> double { return a == b; },
     [](int64_t a, int64_t b, DType) -> int64_t { return a == b; }, true},
    {BinaryFn::kLess, "less", [](double a, double b) -> double { return a < b; },
     [](int64_t a, int64_t b, DType dtype) -> int64_t { return is_less(a, b, dtype); }, true},
    {BinaryFn::kLessEqual, "less_equal", [](double a, double b) -> double { return a <= b; },
     [](int64_t a, int64_t b, DType dtype) -> int64_t { return !is_less(b, a, dtype); }, true},
    {BinaryFn::kAnd, "and", nullptr, [](int64_t a, int64_t b, DType) { return a & b; }},
    {BinaryFn::kOr, "or", nullptr, [](int64_t a, int64_t b, DType) { return a | b; }},
    {BinaryFn::kXor, "xor", nullptr, [](int64_t a, int64_t b, DType) { return a ^ b; }},
    {BinaryFn::kShiftLeft, "shift_left", nullptr, shift_left},
    {BinaryFn::kShiftRight, "shift_right", nullptr, shift_right},
};

template <class Row, size_t N>
constexpr bool complete_and_in_order(const Row (&rows)[N]) {
  for (size_t i = 0; i < N; ++i) {
    if (static_cast<size_t>(rows[i].fn) != i) return false;
  }
  return N == static_cast<size_t>(decltype(Row::fn)::kCount);
}
static_assert(complete_and_in_order(kUnaryRows));
static_assert(complete_and_in_order(kBinaryRows));

}  // namespace

const UnaryRow& row_of(UnaryFn fn) { return kUnaryRows[static_cast<size_t>(fn)]; }
const BinaryRow& row_of(BinaryFn fn) { return kBinaryRows[static_cast<size_t>(fn)]; }

}  // namespace twite
