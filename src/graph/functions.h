// The elementwise functions. Each is one row of a table: its name, the types it takes, and its
// definition on scalars, which is what the reference backend runs.
#pragma once

#include <cstdint>

#include "base/dtype.h"

namespace twite {

enum class UnaryFn : uint8_t {
  kIdentity,
  kAbs,
  kNeg,
  kSign,
  kFloor,
  kCeil,
  kRound,  // Ties go to even.
  kSqrt,
  kReciprocal,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kErf,
  kSigmoid,
  kSoftplus,
  kClamp,        // min(max(x, alpha), beta). NaN stays NaN. ReLU is (0, infinity).
  kLeakyRelu,    // x < 0 ? alpha * x : x
  kElu,          // x < 0 ? alpha * (exp(x) - 1) : x
  kHardSigmoid,  // clamp(alpha * x + beta, 0, 1)
  kHardSwish,    // x * clamp(alpha * x + beta, 0, 1)
  kSilu,         // x * sigmoid(x)
  kGelu,
  kGeluTanh,
  kInside,  // alpha < x < beta ? 1 : 0, which is the slope of kClamp.
  kNot,     // Logical on bool, bitwise on integers.
  kIsNan,
  kIsInf,
  kCount,
};

enum class BinaryFn : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,  // Integers: rounded towards zero. Dividing one by zero is an error.
  kMod,  // The divisor's sign, as in Python.
  kRem,  // The dividend's sign, as C's fmod.
  kPow,
  kMin,  // These two give NaN if either operand is.
  kMax,
  kPrelu,  // a < 0 ? a * b : a
  kGate,   // b != 0 ? a : 0. Unlike a product with a mask, it also stops an infinity.
  kAtan2,
  kEqual,
  kLess,
  kLessEqual,
  kAnd,  // These three are logical on bool, and bitwise on integers.
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kCount,
};

struct Unary {
  UnaryFn fn = UnaryFn::kIdentity;
  float alpha = 0;
  float beta = 0;

  bool is_identity() const { return fn == UnaryFn::kIdentity; }
  bool operator==(const Unary&) const = default;
};

// A function takes floats if it has `on_floats`, and integers if it has `on_ints`. The latter gets
// the element type, for its width and sign; its result is wrapped to that type when stored.
struct UnaryRow {
  UnaryFn fn;
  const char* name;
  double (*on_floats)(double x, double alpha, double beta);
  int64_t (*on_ints)(int64_t x, DType dtype);
  bool gives_bool;
};

struct BinaryRow {
  BinaryFn fn;
  const char* name;
  double (*on_floats)(double a, double b);
  int64_t (*on_ints)(int64_t a, int64_t b, DType dtype);
  bool gives_bool;
};

const UnaryRow& row_of(UnaryFn fn);
const BinaryRow& row_of(BinaryFn fn);

}  // namespace twite
