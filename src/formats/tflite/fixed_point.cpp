#include "formats/tflite/fixed_point.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/make.h"

namespace twite::tflite {
namespace {

constexpr int32_t kAlmostOne = INT16_MAX;

// ---- Products that have more bits than a float32

double high_part(double number) {
  constexpr int kHighBits = 6;  // Which leaves 18 for the other factor.
  int exponent = 0;
  const double mantissa = std::frexp(number, &exponent);
  return std::ldexp(std::floor(std::ldexp(mantissa, kHighBits)), exponent - kHighBits);
}

// x * (high + low), with ties upwards. `high` has so few bits that its product is exact, and the
// rest is small enough to be added up finely.
Value rounded_product(Value x, Value high, Value low) {
  const Value coarse = x * high;
  const Value whole = make::map(coarse, UnaryFn::kFloor);
  return whole + make::map(coarse - whole + x * low + 0.5, UnaryFn::kFloor);
}

// ---- The sigmoid and tanh. Both come from e = exp(-x), and from 2 / (1 + e). These take and give
// numbers with 15 bits after the point, unless they say otherwise.

int32_t nearest_fixed(double x, int bits = kUnitBits) {
  return static_cast<int32_t>(std::lround(std::ldexp(x, bits)));
}

int32_t fixed_times(int32_t a, int32_t b) { return (a * b + (1 << 14)) >> kUnitBits; }

int32_t halved(int32_t x, int times) { return (x + (1 << (times - 1)) - (x < 0 ? 1 : 0)) >> times; }

int32_t quadrupled(int32_t x) { return std::clamp(x * 4, -kAlmostOne - 1, kAlmostOne); }

class Decay {
 public:
  explicit Decay(int fraction_bits) : quarter_bits_(fraction_bits - 2) {
    for (size_t i = 0; i < factors_.size(); ++i) {
      factors_[i] = nearest_fixed(std::exp(-std::ldexp(0.25, static_cast<int>(i))));
    }
  }

  // exp(-x) for a positive x with `fraction_bits`. Up to a quarter of it goes through the series
  // around -1/8, and each bit of the whole quarters that are left is a factor.
  int32_t operator()(int32_t x) const {
    const int32_t quarters = (x - 1) >> quarter_bits_;
    const int32_t rest = (x - (quarters << quarter_bits_)) << (kUnitBits - 2 - quarter_bits_);
    const int32_t d = (1 << (kUnitBits - 3)) - rest;
    const int32_t square = fixed_times(d, d);
    const int32_t higher = halved(fixed_times(square, square), 2) + fixed_times(square, d);
    const int32_t series = d + halved(fixed_times(higher, third_) + square, 1);
    int32_t result = std::min(centre_ + fixed_times(centre_, series), kAlmostOne);
    for (size_t i = 0; i < factors_.size(); ++i) {
      if (((quarters >> i) & 1) != 0) result = fixed_times(result, factors_[i]);
    }
    return (quarters >> factors_.size()) != 0 ? 0 : result;
  }

 private:
  int quarter_bits_;
  int32_t centre_ = nearest_fixed(std::exp(-0.125));
  int32_t third_ = nearest_fixed(1.0 / 3);
  std::array<int32_t, 7> factors_{};
};

// 2 / (1 + e) with 13 bits after the point, by three of Newton's steps from 48/17 - 32/17 * mean.
constexpr int32_t kInverseOne = 1 << 13;
int32_t inverse_of_mean(int32_t e) {
  constexpr int32_t kStart = (48 * kInverseOne + 8) / 17;
  constexpr int32_t kSlope = -((32 * kInverseOne + 8) / 17);
  const int32_t mean = (e + kAlmostOne + 1) / 2;
  int32_t inverse = kStart + fixed_times(mean, kSlope);
  for (int step = 0; step < 3; ++step) {
    inverse += quadrupled(fixed_times(inverse, kInverseOne - fixed_times(mean, inverse)));
  }
  return inverse;
}

}  // namespace

Value saturated(Value x, float limit) {
  return limit > 0 ? make::map(x, UnaryFn::kClamp, -limit, limit)
                   : make::map(x, UnaryFn::kClamp, INT16_MIN, INT16_MAX);
}

Value rescaled(Value x, std::span<const double> multipliers) {
  std::array<std::vector<double>, 3> columns;
  auto& [highs, lows, shifts] = columns;
  for (const double multiplier : multipliers) {
    int exponent = 0;
    const double mantissa = std::frexp(multiplier, &exponent);
    const double high = high_part(mantissa);
    highs.push_back(std::ldexp(high, std::max(exponent, 0)));
    lows.push_back(std::ldexp(mantissa - high, std::max(exponent, 0)));
    shifts.push_back(std::ldexp(1, std::min(exponent, 0)));
  }
  const auto list = [&](const std::vector<double>& numbers) {
    return make::constant(x.builder(),
                          Tensor::from_floats(DType::kF32, {std::ssize(numbers)}, numbers));
  };
  const Value y = rounded_product(x, list(highs), list(lows));
  if (std::ranges::count(shifts, 1.0) == std::ssize(shifts)) return y;
  // The quarter breaks a tie away from 0.
  return make::map((y + make::map(y, UnaryFn::kSign) * 0.25) * list(shifts), UnaryFn::kRound);
}

Value rounded_times(Value x, double multiplier) {
  const double high = high_part(multiplier);
  return rounded_product(x, make::scalar_like(x, high), make::scalar_like(x, multiplier - high));
}

Value gated(Value x, Value gate, int shift) {
  constexpr int kLowBits = 7;
  const Value high =
      make::map(gate * std::ldexp(1, -kLowBits), UnaryFn::kFloor) * std::ldexp(1, kLowBits - shift);
  return make::map(x, UnaryFn::kSign) *
         rounded_product(make::map(x, UnaryFn::kAbs), high, gate * std::ldexp(1, -shift) - high);
}

// A negative index counts from the end, so the entries are in the order of their bits.
Value squashing_table(Builder& builder, Squashing function, int integer_bits) {
  constexpr int32_t kEntries = 1 << 16;
  const bool is_tanh = function == Squashing::kTanh;
  const Decay decay(kUnitBits - integer_bits - (is_tanh ? 1 : 0));  // tanh takes exp(-2x).
  Tensor table(DType::kI16, {kEntries});
  auto* entries = table.as<int16_t>();
  entries[0] = is_tanh ? 0 : 1 << (kUnitBits - 1);
  for (int32_t x = 1; x <= kEntries / 2; ++x) {
    const int32_t inverse = inverse_of_mean(decay(x));
    const int32_t y =
        is_tanh ? quadrupled(inverse - kInverseOne) : std::min(inverse * 2, kAlmostOne);
    entries[x] = static_cast<int16_t>(y);
    entries[kEntries - x] = static_cast<int16_t>(is_tanh ? -y : kAlmostOne - y);
  }
  return make::constant(builder, std::move(table));
}

Value looked_up(Value table, Value x) {
  return make::cast(make::gather(table, make::cast(x, DType::kI32), 0), DType::kF32);
}

}  // namespace twite::tflite
