// Scales, zero points and packed integers, as quantized files give them.
#pragma once

#include <string_view>

#include "graph/make.h"

namespace twite::lowering {

// Which finite scales make sense.
enum class Scales : uint8_t {
  kPositive,
  kNotNegative,  // Of a weight's channels, where one that is all zeros may have 0.
  kAnySign,      // Of a weight's blocks, where the sign gives the largest element the longer end.
};

// Fails for a constant with any other element. `what` names it, as in: the scale "s" of "w".
void check_scales(Value scale, Scales allowed, std::string_view what);

// One number throughout. With constant sizes it is a constant that takes no memory.
Value filled_with(Builder& builder, DType dtype, int64_t number, const Shape& shape);
ConstantPtr filled_constant(DType dtype, int64_t number, const Dims& shape);
ConstantPtr filled_float_constant(DType dtype, double number, const Dims& shape);

// The unsigned numbers of 2, 4 or 8 bits in uint8 bytes, low bits first, along the last axis. A
// constant of 4-bit ones gives a uint4 view of itself, and all else uint8.
Value unpacked_bits(Value bytes, int64_t bits);

// The least and the largest element over `axes`, which stay. The range includes 0.
struct Extremes {
  Value low;
  Value high;
};
Extremes extremes_of(Value x, const Dims& axes);

// x, rounded to int8 on a grid that spans its elements along the axes from `first_axis` on.
Value dynamically_quantized(Value x, int first_axis, bool symmetric);

}  // namespace twite::lowering
