// A float value seen as the integers that it is dequantized from.
#pragma once

#include "graph/quantized.h"
#include "passes/rewriter.h"

namespace twite {

struct Dequantized {
  op::Dequantize op;
  Value integers;
  Value scale;
  Value zero_point;

  bool is_uniform() const { return product(scale.shape()) == 1; }
  bool is_constant() const;
  bool varies_only_along(int axis) const;  // And not by blocks.
  std::optional<Grid> grid() const;

  Value add() const { return integers.builder().add(op, {integers, scale, zero_point}); }

  // The same scale and zero point, which are uniform, for integers of any shape.
  Dequantized with(Value others) const;
  Dequantized transposed(const Dims& order) const;
  // Absent where the scales cannot follow, as when their axis is joined to an earlier one.
  std::optional<Dequantized> reshaped(const Shape& shape) const;
};

std::optional<Dequantized> as_dequantized(Value value);

// Absent also for a scale under which an integer would not survive the way to a float and back.
std::optional<Grid> grid_of(Value scale, Value zero_point);

// Whether both are there and stand for the same real numbers, as int8 and uint8 ones can.
bool have_same_levels(const std::optional<Grid>& a, const std::optional<Grid>& b);

inline bool is_byte(DType dtype) { return dtype == DType::kI8 || dtype == DType::kU8; }

inline bool is_sound_clamp(const Unary& unary) {
  return unary.fn == UnaryFn::kClamp && unary.alpha <= unary.beta;
}

// A constant's elements, or a float32 view of a dequantized one's. Null for any other value.
ConstantPtr real_constant_of(Value value);

// The float64 product of bytes with scales of 1 that makes `sums`, with float32 operands instead.
std::optional<Made<Op>> product_of_steps(Value sums);

// What `x` is a reshape of, or x.
Value before_reshape(Value x);

// make::reshape, except that a constant stays one.
Value reshape_in_place(Value x, const Shape& shape);

}  // namespace twite
