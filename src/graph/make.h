// Convenient ways to add nodes, for importers, decompositions and passes. They follow NumPy:
// operands of different ranks broadcast, and a negative axis counts from the end.
#pragma once

#include "graph/builder.h"

namespace twite::make {

// Of the values' builders, the one that the others enclose. There is at least one value.
Builder& innermost(std::span<const Value> values);

// `axis` as one from 0 to rank - 1. Fails with kInvalidModel outside the range.
int axis_in(int64_t axis, int rank);
// The same for several, sorted. One that comes twice is an error.
Dims axes_in(std::span<const int64_t> axes, int rank);

// ---- Constants and sizes
Value constant(Builder& builder, Tensor tensor);
Value scalar(Builder& builder, DType dtype, double value);
Value scalar_like(Value x, double value);
Value size(Builder& builder, const Size& size);                    // int64 []
Value sizes(Builder& builder, const std::vector<Size>& elements);  // int64 [n]
Value iota(Builder& builder, const Size& count);

// ---- Elementwise
Value map(Value x, UnaryFn fn, float alpha = 0, float beta = 0);
Value binary(BinaryFn fn, Value a, Value b);
Value select(Value condition, Value a, Value b);
Value cast(Value x, DType dtype);

// ---- Moving data
Value reshape(Value x, Shape shape);
Value with_rank(Value x, int rank);  // Puts axes of size 1 in front.
Value squeeze(Value x, const Dims& axes);
Value unsqueeze(Value x, const Dims& axes);  // The axes are the result's.
// A vector, or a scalar, shaped to broadcast along `axis` of a tensor of `rank`.
Value along_axis(Value vector, int64_t axis, int rank);
Value transpose(Value x, const Dims& order);
Value move_axis(Value x, int64_t from, int64_t to);
Value channels_last(Value x);   // From [batch, channels, spatial...].
Value channels_first(Value x);  // And back.
Value broadcast(Value x, Shape shape);
Value slice(Value x, int64_t axis, const Size& start, const Size& count, int64_t step = 1);
Value concat(std::span<const Value> parts, int64_t axis);
Value gather(Value x, Value indices, int64_t axis);

// ---- Along axes. The reduced ones stay, with size 1.
Value reduce(Value x, Reduction reduction, const Dims& axes);

// As numpy.matmul, vectors included.
Value matmul(Value a, Value b);

// The shape that the two broadcast to.
Shape broadcast_shapes(Builder& builder, const Shape& a, const Shape& b);

}  // namespace twite::make

namespace twite {

inline Value operator+(Value a, Value b) { return make::binary(BinaryFn::kAdd, a, b); }
inline Value operator-(Value a, Value b) { return make::binary(BinaryFn::kSub, a, b); }
inline Value operator*(Value a, Value b) { return make::binary(BinaryFn::kMul, a, b); }
inline Value operator/(Value a, Value b) { return make::binary(BinaryFn::kDiv, a, b); }
inline Value operator+(Value a, double b) { return a + make::scalar_like(a, b); }
inline Value operator-(Value a, double b) { return a - make::scalar_like(a, b); }
inline Value operator*(Value a, double b) { return a * make::scalar_like(a, b); }
inline Value operator/(Value a, double b) { return a / make::scalar_like(a, b); }

}  // namespace twite
