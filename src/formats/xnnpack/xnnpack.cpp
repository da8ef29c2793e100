// The walk over a blob's nodes, which dequantizes what they read and quantizes what they write.
#include "formats/xnnpack/xnnpack.h"

#include <algorithm>

#include "formats/lowering/obstacles.h"
#include "formats/lowering/quantization.h"
#include "formats/xnnpack/operators.h"

namespace twite::xnnpack {
namespace {

// Between x and its integers, by op::Quantize or op::Dequantize.
Value converted(const TensorInfo& tensor, Value x, bool to_integers) {
  Builder& builder = x.builder();
  ConstantPtr scale = tensor.scale;
  if (scale->shape().empty()) scale = reshaped_constant(scale, Dims::filled(x.rank(), 1));
  const Value scales = builder.add_constant(scale);
  const bool in_blocks = tensor.block > 1;
  lowering::check_scales(
      scales, in_blocks ? lowering::Scales::kAnySign : lowering::Scales::kNotNegative, "a scale");
  const Value zeros =
      lowering::filled_with(builder, tensor.dtype, tensor.zero_point, scales.shape());
  const int axis = in_blocks ? 1 : 0;
  return builder.add(
      to_integers ? Op(op::Quantize{axis, tensor.block}) : Op(op::Dequantize{axis, tensor.block}),
      {x, scales, zeros});
}

class Walk {
 public:
  Walk(const Subgraph& subgraph, Builder& builder)
      : tensors_(subgraph.tensors), builder_(builder), values_(tensors_.size()) {}

  void give(Slot slot, Value x, size_t place) {
    const TensorInfo& tensor = tensors_[slot];
    expect(x.dtype() == tensor.dtype && std::max(x.rank(), 1) == std::max(tensor.shape.size(), 1),
           "its input ", place, " is ", x.type(), ", but it was made for ", tensor.dtype, ' ',
           tensor.shape);
    if (&x.builder() != &builder_) x = builder_.capture(x);
    store(slot, x.rank() == 0 ? make::with_rank(x, tensor.shape.size()) : x);
  }

  void lower(const NodeInfo& node) {
    const TensorInfo& result = tensors_[node.outputs[0]];
    bool is_quantized = result.is_quantized();
    for (const Slot slot : node.inputs)
      is_quantized = is_quantized || tensors_[slot].is_quantized();
    Call call{builder_, node, {}, result.shape.size()};
    for (const Slot slot : node.inputs) {
      const TensorInfo& tensor = tensors_[slot];
      const Value real = tensor.scale ? converted(tensor, find(slot), false) : find(slot);
      call.inputs.push_back(make::cast(real, is_quantized ? DType::kF32 : result.dtype));
    }
    const Value y = builder_.add(op::Map{node.clamp}, {node.row->lower(call)});
    store(node.outputs[0], result.scale ? converted(result, y, true) : make::cast(y, result.dtype));
    if (call.second_result) values_[node.outputs[1]] = call.second_result;
  }

  Value find(Slot slot) {
    const TensorInfo& tensor = tensors_[slot];
    Value& value = values_[slot];
    if (!value && tensor.constant) {
      value = builder_.add_constant(tensor.constant, tensor.name);
      if (tensor.constant->shape() != tensor.shape) {
        value = make::slice(value, -1, 0, tensor.shape.back());
      }
    }
    expect(static_cast<bool>(value), "nothing gives value ", slot, " its elements");
    return value;
  }

 private:
  void store(Slot slot, Value x) {
    if (const int axes = tensors_[slot].dynamic_axes; axes > 0) {
      x = lowering::dynamically_quantized(make::cast(x, DType::kF32), std::max(x.rank() - axes, 0),
                                          false);
    }
    values_[slot] = x;
  }

  const std::vector<TensorInfo>& tensors_;
  Builder& builder_;
  std::vector<Value> values_;  // As they are stored.
};

void refuse_obstacles(const Contents& contents) {
  std::vector<std::string> all = contents.obstacles;
  for (const OperatorUse& use : contents.operators) {
    if (!use.unsupported.empty()) all.push_back(str(use.name, ": ", use.unsupported));
  }
  if (!all.empty()) lowering::fail_with_obstacles(all);
}

}  // namespace

Blob::Blob(const Range& range, const NamedData& named_data, const std::string& name,
           const Cancellation& cancellation) {
  auto subgraph = std::make_shared<Subgraph>(
      in_context([&] { return str("the XNNPACK blob ", quote(name)); },
                 [&] { return parse_subgraph(range, named_data, name, cancellation); }));
  list_weights(*subgraph);
  subgraph_ = std::move(subgraph);
}

const Contents& Blob::contents() const { return subgraph_->contents; }

std::vector<Value> Blob::lower(Builder& builder, std::span<const Value> inputs,
                               const Cancellation& cancellation) const {
  refuse_obstacles(contents());
  expect(inputs.size() == contents().input_count, "it has ", inputs.size(), " inputs, but takes ",
         contents().input_count);
  const std::vector<Slot>& arguments = subgraph_->arguments;
  Walk walk(*subgraph_, builder);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (arguments[i] != kNoSlot) walk.give(arguments[i], inputs[i], i);
  }
  for (const NodeInfo& node : subgraph_->nodes) {
    cancellation.poll();
    builder.set_origin(node.origin);
    in_context([&] { return describe(node.origin); }, [&] { walk.lower(node); });
  }
  std::vector<Value> results;
  for (size_t i = inputs.size(); i < arguments.size(); ++i) {
    results.push_back(walk.find(arguments[i]));
  }
  return results;
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const Operator& row : all_operators()) {
    names.emplace(std::lower_bound(names.begin(), names.end(), row.name), row.name);
  }
  return names;
}

}  // namespace twite::xnnpack
