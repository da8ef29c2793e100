// The walk over a Graph, and what the rule for one of its nodes sees.
#pragma once

#include "base/function_ref.h"
#include "formats/onnx_writer/emitter.h"
#include "graph/builder.h"

namespace twite::onnx_writer {

// Adds the operations that compute the graph's outputs from `inputs`. What ONNX cannot say joins
// the document's obstacles.
Refs translate(Emitter& out, const Graph& graph, const Refs& inputs);

using Values = std::span<const Value>;

struct Step {
  Emitter& out;
  const Graph& graph;
  const Refs& terms;             // By value.
  const std::vector<int>& uses;  // By value.
  const Node& node;

  size_t count() const { return node.inputs.size(); }
  Ref operator[](size_t operand) const { return terms[node.inputs[operand]]; }
  Refs operands() const;
  const Type& type(size_t operand) const { return graph.type(node.inputs[operand]); }
  const Type& result() const { return graph.type(node.outputs[0]); }

  // The step that made an operand, if its operator is T.
  template <class T>
  std::optional<Step> made_by(size_t operand) const {
    const Node* producer = graph.producer(node.inputs[operand]);
    if (producer == nullptr || producer->as<T>() == nullptr) return std::nullopt;
    return Step{out, graph, terms, uses, *producer};
  }
  // The same, if nothing else reads the operand.
  template <class T>
  std::optional<Step> made_only_by(size_t operand) const {
    return uses[node.inputs[operand]] == 1 ? made_by<T>(operand) : std::nullopt;
  }

  // The one value of all of an operand's elements, if the graph shows it and it is no weight.
  std::optional<double> uniform_value(size_t operand) const;

  // Says the node in other operators of the Graph, which `build` adds.
  Ref expand(FunctionRef<Value(Values operands)> build) const;
  Ref decomposed() const;
};

// Keeps an image channels-first through an operator that can work on it either way. The transposes
// around a convolution then cancel.
class Layout {
 public:
  explicit Layout(const Step& step);

  Ref enter(Ref x) const { return step_.out.transpose(x, order_); }
  Ref leave(Ref result) const;
  int64_t axis(int64_t axis) const { return inverse_permutation(order_)[axis]; }
  Shape arranged(const Shape& by_axis) const { return permuted(by_axis, order_); }

 private:
  const Step& step_;
  Dims order_;
};

Dims channels_first_order(int rank);
// x, which is channels-first, as the Graph's image of `shape`.
Ref as_image(Emitter& out, Ref x, const Shape& shape);

// x without the leading axes of size 1 that were added so that it broadcasts.
Ref unpadded(Emitter& out, Ref x);

// Pads with `value`, or with zeros. Adds nothing if all pads are 0.
Ref padded(Emitter& out, Ref x, const Shape& begin, const Shape& end, Ref value = nullptr,
           std::string_view mode = "constant");
Ref uniform_constant(Emitter& out, DType dtype, double value, const Dims& shape);
Ref filled(Emitter& out, DType dtype, double value, const Shape& shape);

// Operators that ONNX has and the Graph says in several. Each gives null unless `step` ends one.
Ref as_gemm(const Step& step);
Ref as_integer_product(const Step& step);
Ref as_softmax(const Step& step);
Ref as_scaled_normalization(const Step& step);

// ---- Products in integers, for Document::dynamic_products

bool is_dynamic_product(const Step& step);
// `type` is MatMulInteger or ConvInteger, and x is as that takes it. The result's channels are
// followed by `later_axes` axes.
Ref dynamic_product(const char* type, const Step& step, Ref x, Attributes attributes,
                    int later_axes);

// Fails the run, by way of the first output, for sizes that break an assumption of the import.
void guard_assumptions(Emitter& out, const Graph& graph, Refs& outputs);

// ---- A rule for each operator that has more than its decomposition

// elementwise.cpp
Ref say(const op::Map& op, const Step& step);
Ref say(const op::Binary& op, const Step& step);
Ref say(const op::Select& op, const Step& step);
Ref say(const op::Cast& op, const Step& step);
// quantization.cpp
Ref say(const op::Quantize& op, const Step& step);
Ref say(const op::Dequantize& op, const Step& step);
// movement.cpp
Ref say(const op::Sizes& op, const Step& step);
Ref say(const op::Iota& op, const Step& step);
Ref say(const op::Random& op, const Step& step);
Ref say(const op::Reshape& op, const Step& step);
Ref say(const op::Transpose& op, const Step& step);
Ref say(const op::Broadcast& op, const Step& step);
Ref say(const op::Slice& op, const Step& step);
Ref say(const op::Pad& op, const Step& step);
Ref say(const op::Concat& op, const Step& step);
Ref say(const op::Gather& op, const Step& step);
Ref say(const op::Scatter& op, const Step& step);
// axes.cpp
Ref say(const op::Reduce& op, const Step& step);
Ref say(const op::ArgReduce& op, const Step& step);
Ref say(const op::Cumulative& op, const Step& step);
Refs say(const op::TopK& op, const Step& step);
Refs say(const op::NonZero& op, const Step& step);
Refs say(const op::NonMaxSuppression& op, const Step& step);
// products.cpp
Ref say(const op::MatMul& op, const Step& step);
Ref say(const op::Conv& op, const Step& step);
Ref say(const op::ConvTranspose& op, const Step& step);
// pooling.cpp
Ref say(const op::Pool& op, const Step& step);
// gradients.cpp
Ref say(const op::ConvWeightGradient& op, const Step& step);
Ref say(const op::PoolGradient& op, const Step& step);
// resize.cpp
Ref say(const op::Resize& op, const Step& step);
// layers.cpp
Ref say(const op::Softmax& op, const Step& step);
Ref say(const op::Normalize& op, const Step& step);
Ref say(const op::BatchNorm& op, const Step& step);
Ref say(const op::Dropout& op, const Step& step);
// control.cpp
Refs say(const op::Measure& op, const Step& step);
Refs say(const op::If& op, const Step& step);
Refs say(const op::Loop& op, const Step& step);

inline int64_t reach_of(const Window& window, int axis) {
  return (window.kernel[axis] - 1) * window.dilation[axis] + 1;
}
// A window's attributes, with these pads: all the beginnings, and then all the ends.
Attributes window_attributes(const Window& window, const Ints& pads);
std::optional<Ints> constant_pads(const Window& window);
// For each axis of a channels-first image.
Shape image_pads(const Shape& spatial);

}  // namespace twite::onnx_writer
