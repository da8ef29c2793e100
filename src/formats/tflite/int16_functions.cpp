#include "formats/tflite/int16_functions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "formats/tflite/fixed_point.h"

namespace twite::tflite {
namespace {

constexpr int kSegments = 512;
constexpr int kSegmentLength = (1 << 16) / kSegments;

// What the least and the greatest int16 stand for.
struct Reach {
  Reach(float scale, int32_t zero_point)
      : low(scale * static_cast<float>(INT16_MIN - zero_point)),
        high(scale * static_cast<float>(INT16_MAX - zero_point)) {}
  float low;
  float high;
};

float int16_scale(const TensorInfo& tensor) {
  const std::optional<Coding>& coding = tensor.coding;
  const bool fits = tensor.dtype == DType::kI16 && coding && coding->zero_points == Ints{0};
  return fits ? coding->scales[0] : 0;
}

// Each sample is moved by half the error in the middle of the segment that it starts.
std::vector<double> corners_of(float (*function)(float), const Reach& from, const Reach& to) {
  const float length = (from.high - from.low) / kSegments;
  const float to_steps = (1 << 16) / (to.high - to.low);
  const auto steps_at = [&](float x) {
    const float y = function(x);
    return (std::isfinite(y) ? y : y < 0 ? to.low : to.high) * to_steps;
  };
  const auto place = [&](int corner) { return from.low + static_cast<float>(corner) * length; };
  std::vector<double> corners;
  for (int i = 0; i <= kSegments; ++i) {
    float y = std::round(steps_at(i < kSegments ? place(i) : from.high));
    if (i < kSegments) {
      const float on_line = std::round((steps_at(place(i + 1)) + y) / 2);
      y -= std::round((on_line - std::round(steps_at(place(i) + length / 2))) / 2);
    }
    corners.push_back(std::fmin(std::fmax(y, INT16_MIN), INT16_MAX));
  }
  return corners;
}

Value entries_at(std::span<const double> entries, Value places) {
  const Tensor table = Tensor::from_floats(DType::kF32, {std::ssize(entries)}, entries);
  return looked_up(make::constant(places.builder(), table), places);
}

// x counts from the least int16, and the result from 0.
Value along_segments(const Call& call, Value x, float (*function)(float), const Reach& from,
                     const Reach& to) {
  constexpr int64_t kSamplingCost = 32;  // It takes as long as this many nodes.
  call.walk().spend(kSamplingCost);
  const std::vector<double> corners = corners_of(function, from, to);
  const Value place = x * (1.0 / kSegmentLength);
  const Value segment = make::map(place, UnaryFn::kFloor);
  const Value start = entries_at(corners, segment);
  const Value end = entries_at(std::span(corners).subspan(1), segment);
  return start + make::map((end - start) * (place - segment) + 0.5, UnaryFn::kFloor);
}

Value input_steps(const Call& call) { return make::cast(call.raw(0), DType::kF32); }

}  // namespace

bool is_int16_function(const Call& call) {
  return int16_scale(call.input_info(0)) > 0 && int16_scale(call.output_info()) > 0;
}

Value int16_function(const Call& call, float (*function)(float)) {
  const Value y =
      along_segments(call, input_steps(call) - INT16_MIN, function,
                     {int16_scale(call.input_info(0)), 0}, {int16_scale(call.output_info()), 0});
  return make::cast(y, DType::kI16);
}

// LiteRT's table is good to a step. It goes further wrong in rounding the argument, by a multiplier
// of 15 bits. A scale that is close to 2^-12 or 2^-11 counts as that.
Value int16_tanh(const Call& call) {
  constexpr double kStepsInOne = 3 << 12;
  const double scale = int16_scale(call.input_info(0));
  int exponent = 0;
  const double mantissa = std::frexp(scale * kStepsInOne, &exponent);
  double multiplier = std::ldexp(std::floor(std::ldexp(mantissa, kUnitBits)), exponent - kUnitBits);
  for (const int bits : {11, 12}) {
    if (std::abs(std::log2(scale) + bits) < 1e-3) multiplier = std::ldexp(kStepsInOne, -bits);
  }
  return make::map(rounded_times(input_steps(call), multiplier) / kStepsInOne, UnaryFn::kTanh);
}

// One table has the powers of e from -10 to 0. Another has the inverses from 1 to 2, for the
// mantissa of their sum.
Value int16_softmax(const Call& call, float beta) {
  constexpr float kStep = 1.0F / UINT16_MAX;
  const Reach unit(2 * kStep, 0);
  const Value x = input_steps(call);
  const double multiplier = double{int16_scale(call.input_info(0)) * beta} * UINT16_MAX / 10;
  const Value below = rescaled(x - make::reduce(x, Reduction::kMax, {-1}), {&multiplier, 1});
  const Value powers = along_segments(
      call, make::map(below + UINT16_MAX, UnaryFn::kClamp, 0, UINT16_MAX),
      [](float v) { return std::exp(v); }, {10 * kStep, INT16_MAX}, unit);

  const Value sum = make::reduce(powers, Reduction::kSum, {-1});
  std::vector<double> halvings(32);
  for (size_t i = 0; i < halvings.size(); ++i) halvings[i] = std::ldexp(1, -static_cast<int>(i));
  const Value bits = make::map(sum + 0.5, UnaryFn::kLog) * std::numbers::log2e;
  const Value shift = entries_at(halvings, make::map(bits, UnaryFn::kClamp, 0, 31));
  const Value fraction = make::map((sum * shift - 1) * (1 << 16) + 0.5, UnaryFn::kFloor);
  const Value inverse = along_segments(
      call, make::map(fraction, UnaryFn::kClamp, 0, UINT16_MAX),
      [](float v) { return 1 / (1 + v); }, {kStep, INT16_MIN}, unit);
  return make::map(powers * (inverse * shift) + 0.5, UnaryFn::kFloor) * std::ldexp(1, -kUnitBits);
}

}  // namespace twite::tflite
