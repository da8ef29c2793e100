// Reading an op::Quantized node, for backends.
//
// Passes make it only in these forms. A "byte" tensor is int8 or uint8, and a "grid" is a constant
// scale and zero point for a whole tensor.
//
// An integer product: MatMul, Conv or ConvTranspose.
//   x         bytes on a grid. Unless the result is bytes, its scale and zero point may also be
//             computed in the run: one for the tensor, for each image, or for each row of a MatMul.
//   weights   constant bytes, on a grid or with a constant scale and zero point for each output
//             channel. Those of a MatMul are a plain matrix, and x is not transposed.
//   bias      a constant, float or quantized.
//   result    bytes on a grid, with no residual and no activation but a clamp; or float, with any
//             epilogue, whose residual is float; or int32, with no epilogue and scales of 1, which
//             is exact.
//
// A product of two tensors: a MatMul of bytes whose right operand is not such weights. Each has one
// scale and zero point, which may be computed in the run, and x is not transposed. The result is as
// above, but the epilogue is at most a clamp.
//
// A product with quantized weights: the same operators, with float x, residual and result. The
// weights are constant, of 4 or 8 bits, with constant scales and zero points of any shape. Those
// of a MatMul are a plain matrix, and x is not transposed.
//
// A layer: any other inner operator. Its result is bytes on a grid. Each operand is bytes on a
// grid, but for the float constants of one element that a Chain or a Binary may have.
#pragma once

#include "graph/graph.h"

namespace twite {

Op float_op(const op::Quantized& op);

// real = (integer - zero_point) * scale
struct Grid {
  DType dtype = DType::kUnknown;
  float scale = 1;
  int32_t zero_point = 0;

  bool operator==(const Grid&) const = default;
};

// Absent unless both values are constants of one element, and the scale is float32.
std::optional<Grid> grid_of(const Graph& graph, ValueId scale, ValueId zero_point);

// The integers that are left of a grid's by a kClamp, or by kIdentity. Both ends are included.
struct IntegerRange {
  int32_t low = 0;
  int32_t high = 0;
};
IntegerRange range_of(const Grid& grid, const Unary& activation);

// One of the inner operator's operands, or its result.
struct Coded {
  ValueId value = kNoValue;
  // The scale's place among the node's operands, which the zero point follows. 0 for a float.
  size_t scale_operand = 0;
  ValueId scale = kNoValue;
  ValueId zero_point = kNoValue;
  int axis = 0;  // These two are as in op::Quantize.
  int64_t block = 1;
  std::optional<Grid> grid;

  bool is_quantized() const { return scale != kNoValue; }
};

struct QuantizedNode {
  enum class Form : uint8_t { kIntegerProduct, kTwoTensors, kQuantizedWeights, kLayer };

  QuantizedNode(const Graph& graph, const Node& node);

  Op inner;
  Form form = Form::kLayer;
  std::vector<Coded> operands;
  Coded result;
  Unary activation;  // A product's too.
};

// A constant operand's real values, as a view.
ConstantPtr real_values(const Graph& graph, const Coded& constant);

}  // namespace twite
