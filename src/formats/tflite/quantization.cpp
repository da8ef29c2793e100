// Operators that change how numbers are stored.
#include <algorithm>
#include <cmath>

#include "formats/tflite/call.h"

namespace twite::tflite {
namespace {

// The walk converts the result to its tensor's type and grid.
Results recode(const Call& call) { return {call.floats(0)}; }

// Sparse weights were made dense when they were read.
Results densify(const Call& call) { return {call.raw(0)}; }

// The range is moved so that 0 is on the grid.
Results fake_quant(const Call& call) {
  const int64_t bits = call.integer(2);
  const float low = call.real(0);
  const float high = call.real(1);
  expect(bits >= 2 && bits <= 16, "num_bits is ", bits, ", but must be from 2 to 16");
  expect(low < high && std::isfinite(high - low), "its range is from ", low, " to ", high);
  const auto steps = static_cast<float>((1 << bits) - (call.flag(3) ? 2 : 1));
  const float scale = (high - low) / steps;
  const float zero = std::clamp(std::round(-low / scale), 0.0F, steps);
  const float least = -zero * scale;
  const Value x = make::map(call.floats(0), UnaryFn::kClamp, least, (steps - zero) * scale);
  return {make::map((x - least) * (1 / scale) + 0.5, UnaryFn::kFloor) * scale + least};
}

constexpr Operator kQuantizationOperators[] = {
    {"DENSIFY", densify, 1},
    {"DEQUANTIZE", recode, 1},
    {"FAKE_QUANT", fake_quant, 1, 58, 4},
    {"QUANTIZE", recode, 1},
};

}  // namespace

std::span<const Operator> quantization_operators() { return kQuantizationOperators; }

}  // namespace twite::tflite
