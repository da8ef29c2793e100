// BITCAST. No primitive reads an element as another type, so its bits are worked out as a number.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "formats/lowering/interpolation.h"
#include "formats/tflite/call.h"

namespace twite::tflite {
namespace {

// The fields of a float32.
constexpr double kSignBit = 0x1p31;
constexpr double kFractions = 0x1p23;
constexpr double kTopExponent = 255;
constexpr double kLastBitBias = 150;  // The last bit counts 2^(exponent - this).

Value power_of_two(Value exponent) {
  return make::binary(BinaryFn::kPow, make::scalar_like(exponent, 2), exponent);
}

Value is_below(Value x, double limit) {
  return make::binary(BinaryFn::kLess, x, make::scalar_like(x, limit));
}

Value float_from_bits(Value bits) {
  const Value all = make::cast(make::cast(bits, DType::kU32), DType::kF64);
  const Value rest = make::binary(BinaryFn::kMod, all, make::scalar_like(all, kSignBit));
  const Value exponent = at_least(make::map(rest / kFractions, UnaryFn::kFloor), 1);
  const Value size = (rest - (exponent - 1) * kFractions) * power_of_two(exponent - kLastBitBias);
  const Value y = make::select(is_below(rest, kTopExponent * kFractions + 1), size,
                               make::scalar_like(size, std::numeric_limits<double>::quiet_NaN()));
  return make::cast(make::select(is_below(all, kSignBit), y, y * -1), DType::kF32);
}

Value bits_of_float(Value x) {
  x = make::cast(x, DType::kF64);
  const Value size = make::binary(BinaryFn::kMin, make::map(x, UnaryFn::kAbs),
                                  make::scalar_like(x, 0x1p128));  // Which has an infinity's bits.
  // The logarithm is raised by far less than the gap between floats, and far more than its error.
  const Value logarithm = make::map(size, UnaryFn::kLog) / std::numbers::ln2 + 1e-10;
  const Value exponent = at_least(make::map(logarithm, UnaryFn::kFloor) + 127, 1);
  const Value rest = size / power_of_two(exponent - kLastBitBias) + (exponent - 1) * kFractions;
  const Value negative = is_below(x + make::map(x, UnaryFn::kReciprocal), 0);  // -0 too.
  const Value bits = make::select(negative, rest + kSignBit, rest);
  const Value quiet_nan = make::scalar_like(x, (kTopExponent + 0.5) * kFractions);
  return make::cast(make::select(make::map(x, UnaryFn::kIsNan), quiet_nan, bits), DType::kU32);
}

// A narrower type gets a last axis, and a wider one takes it. The low bits come first.
Results bitcast(const Call& call) {
  Value x = call.raw(0);
  const DType from = x.dtype();
  const DType to = call.output_info().dtype;
  if (from == to) return {x};
  for (const DType dtype : {from, to}) {
    if (dtype != DType::kF32 && (!is_integer(dtype) || dtype_bits(dtype) < 8)) {
      fail(Code::kUnsupported, "it takes float32 and integers, not ", dtype);
    }
  }
  x = make::cast(from == DType::kF32 ? bits_of_float(x) : x, DType::kU64);
  const int narrow = std::min(dtype_bits(from), dtype_bits(to));
  const int count = std::max(dtype_bits(from), dtype_bits(to)) / narrow;
  const Value shifts = iota_like(x, count) * narrow;
  if (dtype_bits(to) < dtype_bits(from)) {
    x = make::binary(BinaryFn::kShiftRight, make::unsqueeze(x, {-1}), shifts);
  } else if (count > 1) {
    call.builder().require_equal(x.size(-1), count, "its last axis does not make one element");
    x = make::binary(BinaryFn::kMod, x, make::scalar_like(x, std::ldexp(1, narrow)));
    x = make::reduce(make::binary(BinaryFn::kShiftLeft, x, shifts), Reduction::kSum, {-1});
    x = make::squeeze(x, {-1});
  }
  return {to == DType::kF32 ? float_from_bits(x) : make::cast(x, to)};
}

constexpr Operator kBitcastOperators[] = {{"BITCAST", bitcast, 1}};

}  // namespace

std::span<const Operator> bitcast_operators() { return kBitcastOperators; }

}  // namespace twite::tflite
