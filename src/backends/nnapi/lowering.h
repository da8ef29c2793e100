// Turns nodes into a Sketch. A quantized node is tried in integers first. Where NNAPI has no such
// operation it is computed as it is defined, in floats between DEQUANTIZE and QUANTIZE.
#pragma once

#include <span>

#include "backends/nnapi/reading.h"
#include "backends/nnapi/sketch.h"
#include "backends/weight_cache.h"

namespace twite::nnapi {

class Lowering {
 public:
  Lowering(const Graph& graph, std::span<const Node> nodes, int level, WeightCache& weights);

  // Call it for the nodes in order. Gives the reason if it refuses one, and then adds nothing. What
  // no added node makes becomes an input.
  std::string add(size_t node);

  void add_output(ValueId value);  // Does nothing for a value that no added node makes.

  Sketch sketch;

 private:
  enum class Try : uint8_t { kAsItIs, kInIntegers, kInFloats };

  // lowering.cpp: values, grids and the choice of an operator
  void assign_grids();
  ValueId family_of(ValueId value) const;
  Coding coding_of(const std::optional<Grid>& grid) const;
  Coding coding_of(ValueId value) const;
  bool is_flipped(DType dtype) const;
  int32_t shift_of(DType dtype) const;  // What a stored byte gains on the device.
  Dims shape_of(ValueId value) const;
  Id stored(ValueId value, Coding coding);
  Id constant(const Constant& values, Coding coding);
  Id operand(size_t index);
  Id lower(const Reading& reading, Try attempt);
  Id lower(const Op& op);

  // elementwise.cpp
  Id activate(Id y, const Unary& activation);
  Id unary(const Unary& function, Id x);
  Id binary(BinaryFn fn, Id a, Id b);
  Id chain(const op::Chain& op);
  Id softmax(const op::Softmax& op);
  Id reduce(const op::Reduce& op);

  // movement.cpp
  Id slice(const op::Slice& op);
  Id pad(Id x, const Dims& widths, double value);
  Id pad(const op::Pad& op);
  Id concat(const op::Concat& op);
  Id broadcast();
  Id resize(const op::Resize& op);

  // products.cpp
  Id weights(const Dims& shape, bool outputs_first, bool depthwise);
  Id bias(const Epilogue& epilogue, Id x, Id filter, int64_t channels);
  Id add_residual(const Epilogue& epilogue, Id y);
  Id matmul(const op::MatMul& op);
  Id convolve(const Window& window, int64_t groups, const Epilogue& epilogue, bool transposed);
  Id pool(const op::Pool& op);
  Id mean_of_image(Id x);

  Dims shape(Id id) const { return sketch.operands[id].shape; }
  Coding coding(Id id) const { return sketch.operands[id].coding; }

  // To NNAPI a tensor of bytes has one grid, and to Twite each reader names its own. Values between
  // which bytes are only moved or averaged are a family, and have the grid that is named first for
  // any of them.
  struct Facts {
    ValueId parent = kNoValue;  // None for the family's head, which holds the coding.
    Coding coding;
    Id operand = kNoId;  // Once a node has made it.
  };

  const Graph& graph_;
  std::span<const Node> nodes_;
  WeightCache& weights_;
  std::vector<Facts> facts_;  // By value.

  // Of the operator that is being lowered.
  std::vector<Coded> operands_;
  Dims result_shape_;
  Coding result_;  // Floats, unless it computes on bytes.
};

// The sizes, which must be known.
Dims known_sizes(const Shape& shape);

}  // namespace twite::nnapi
