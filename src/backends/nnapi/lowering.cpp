#include "backends/nnapi/lowering.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace twite::nnapi {
namespace {

bool fits_nnapi(const std::optional<Grid>& grid) {
  return grid && is_byte(grid->dtype) && grid->scale > 0 && std::isfinite(grid->scale);
}

}  // namespace

Dims known_sizes(const Shape& shape) {
  const std::optional<Dims> sizes = constant_dims(shape);
  demand(sizes.has_value(), "sizes that depend on data");
  return *sizes;
}

Lowering::Lowering(const Graph& graph, std::span<const Node> nodes, int level, WeightCache& weights)
    : graph_(graph), nodes_(nodes), weights_(weights), facts_(graph.values.size()) {
  sketch.level = level;
  // By the whole graph, so that a part is compiled just as the device was asked about it.
  for (const ValueInfo& value : graph.values) {
    sketch.signed_bytes |= level >= 4 && value.producer >= 0 && value.type.dtype == DType::kI8;
  }
  assign_grids();
}

ValueId Lowering::family_of(ValueId value) const {
  while (facts_[value].parent != kNoValue) value = facts_[value].parent;
  return value;
}

void Lowering::assign_grids() {
  for (const Node& node : nodes_) {
    if (!Reading(graph_, node).on_any_grid) continue;
    for (const ValueId id : node.inputs) {
      const ValueId head = family_of(id);
      const ValueId other = family_of(node.outputs[0]);
      if (!graph_[id].constant && head != other) facts_[other].parent = head;
    }
  }
  for (const Node& node : nodes_) {
    Reading reading(graph_, node);
    reading.operands.push_back(reading.result);
    for (const Coded& each : reading.operands) {
      if (!fits_nnapi(each.grid)) continue;
      Coding& named = facts_[family_of(each.value)].coding;
      if (!named.is_bytes()) named = coding_of(each.grid);
    }
  }
  // A family that is still free takes the grid on which an average's clamp is a ReLU6.
  for (const Node& node : nodes_) {
    const Reading reading(graph_, node);
    if (!reading.on_any_grid || reading.activation.is_identity()) continue;
    const auto [fn, low, high] = reading.activation;
    const ValueId id = reading.result.value;
    Coding& named = facts_[family_of(id)].coding;
    if (named.is_bytes()) continue;
    named.scale = 6 / std::max(high - low, 1.0F);
    named.zero_point = static_cast<int32_t>(low) + shift_of(graph_.type(id).dtype);
  }
}

bool Lowering::is_flipped(DType dtype) const {
  return is_byte(dtype) && (dtype == DType::kI8) != sketch.signed_bytes;
}

int32_t Lowering::shift_of(DType dtype) const {
  return !is_flipped(dtype) ? 0 : sketch.signed_bytes ? -128 : 128;
}

Coding Lowering::coding_of(const std::optional<Grid>& grid) const {
  demand(fits_nnapi(grid), "quantized tensors but bytes with one constant scale");
  return {grid->scale, grid->zero_point + shift_of(grid->dtype)};
}

Coding Lowering::coding_of(ValueId value) const {
  const DType dtype = graph_.type(value).dtype;
  if (dtype == DType::kF32) return {};
  if (!is_byte(dtype)) throw Refusal{str("nnapi is given no ", dtype, " tensors")};
  const Coding named = facts_[family_of(value)].coding;
  return named.is_bytes() ? named : coding_of(Grid{dtype});
}

Dims Lowering::shape_of(ValueId value) const { return known_sizes(graph_.type(value).shape); }

Id Lowering::constant(const Constant& values, Coding coding) {
  const Id id = sketch.tensor(values.shape(), coding);
  if (!is_flipped(values.dtype())) {
    sketch.operands[id].data = weights_.plain(values);
    return id;
  }
  auto copy = std::make_shared<Buffer>(static_cast<size_t>(values.count()));
  values.read(0, values.count(), copy->data());
  flip_bytes(copy->data(), copy->size());
  sketch.operands[id].data = std::move(copy);
  return id;
}

Id Lowering::stored(ValueId value, Coding coding) {
  const Coding own = coding_of(value);
  if (graph_[value].constant) return constant(*graph_[value].constant, coding);
  demand(coding == own, "way to read the same bytes on two grids");
  if (facts_[value].operand != kNoId) return facts_[value].operand;
  for (const Terminal& input : sketch.inputs) {
    if (input.value == value) return input.operand;
  }
  const DType dtype = graph_.type(value).dtype;
  const Id id = sketch.tensor(shape_of(value), coding);
  sketch.inputs.push_back(
      {value, id, is_flipped(dtype), byte_size(dtype, element_count(shape(id)))});
  return id;
}

Id Lowering::operand(size_t index) {
  const Coded& x = operands_[index];
  if (!x.is_quantized()) {
    demand(coding_of(x.value).is_bytes() == result_.is_bytes(), "mixing of bytes and floats");
    return stored(x.value, result_);
  }
  if (graph_[x.value].constant && !result_.is_bytes()) return constant(*real_values(graph_, x), {});
  const Id bytes = stored(x.value, coding_of(x.grid));
  return result_.is_bytes() ? bytes : sketch.emit(OpCode::kDequantize, {bytes}, shape(bytes), {});
}

Id Lowering::lower(const Op& op) {
  if (const auto* it = std::get_if<op::Map>(&op)) return unary(it->unary, operand(0));
  if (const auto* it = std::get_if<op::Binary>(&op)) {
    const Id a = operand(0);
    return binary(it->fn, a, operand(1));
  }
  if (const auto* it = std::get_if<op::Chain>(&op)) return chain(*it);
  if (const auto* it = std::get_if<op::Softmax>(&op)) return softmax(*it);
  if (const auto* it = std::get_if<op::Reduce>(&op)) return reduce(*it);
  if (const auto* it = std::get_if<op::Slice>(&op)) return slice(*it);
  if (const auto* it = std::get_if<op::Pad>(&op)) return pad(*it);
  if (const auto* it = std::get_if<op::Concat>(&op)) return concat(*it);
  if (const auto* it = std::get_if<op::Resize>(&op)) return resize(*it);
  if (const auto* it = std::get_if<op::MatMul>(&op)) return matmul(*it);
  if (const auto* it = std::get_if<op::Pool>(&op)) return pool(*it);
  if (const auto* it = std::get_if<op::Conv>(&op)) {
    return convolve(it->window, it->groups, it->epilogue, false);
  }
  if (const auto* it = std::get_if<op::ConvTranspose>(&op)) {
    return convolve(it->window, it->groups, it->epilogue, true);
  }
  if (std::holds_alternative<op::Broadcast>(op)) return broadcast();
  if (std::holds_alternative<op::Quantize>(op) || std::holds_alternative<op::Dequantize>(op)) {
    return operand(0);
  }
  const auto* transpose = std::get_if<op::Transpose>(&op);
  demand(transpose != nullptr || std::holds_alternative<op::Reshape>(op), op_name(op));
  const OpCode code = transpose != nullptr ? OpCode::kTranspose : OpCode::kReshape;
  const Id y = sketch.emit(code, {operand(0)}, result_shape_, result_);
  sketch.put_list(transpose != nullptr ? transpose->order : shape(y));
  return y;
}

Id Lowering::lower(const Reading& reading, Try attempt) {
  const Coded& result = reading.result;
  bool varies = false;
  for (const Coded& x : reading.operands) {
    varies = varies || !graph_[x.value].constant;
    demand(!x.is_quantized() || (graph_[x.scale].constant && graph_[x.zero_point].constant),
           "scales that are computed in the run");
    demand(attempt != Try::kInIntegers || x.is_quantized() || epilogue_of(reading.inner) != nullptr,
           "mixing of bytes and floats");
  }
  demand(varies, "operations on constants alone");
  const Coding target = coding_of(result.value);
  if (result.is_quantized()) {
    demand(coding_of(result.grid) == target, "way to read the same bytes on two grids");
  } else if (target.is_bytes() && !reading.on_any_grid) {
    throw Refusal{str("nnapi has no ", op_name(reading.inner), " of plain integers")};
  }

  operands_ = reading.operands;
  result_shape_ = shape_of(result.value);
  result_ = attempt == Try::kInFloats ? Coding() : target;
  Unary activation = reading.activation;
  if (reading.on_any_grid) {
    const auto zero =
        static_cast<float>(target.zero_point - shift_of(graph_.type(result.value).dtype));
    activation.alpha = (activation.alpha - zero) * target.scale;
    activation.beta = (activation.beta - zero) * target.scale;
  }
  Id y = activate(lower(reading.inner), activation);
  if (result_ != target) y = sketch.emit(OpCode::kQuantize, {y}, shape(y), target);
  return sketch.view(y, result_shape_);
}

std::string Lowering::add(size_t index) {
  const Node& node = nodes_[index];
  const size_t operands = sketch.operands.size();
  const size_t operations = sketch.operations.size();
  const size_t inputs = sketch.inputs.size();
  Try attempt = node.as<op::Quantize>() != nullptr ? Try::kInFloats : Try::kAsItIs;
  const Reading reading(graph_, node);
  if (node.as<op::Quantized>() != nullptr && !reading.on_any_grid) attempt = Try::kInIntegers;
  for (;; attempt = Try::kInFloats) {
    try {
      demand(node.outputs.size() == 1 && !node.inputs.empty(), op_name(node.op));
      const Id y = lower(reading, attempt);
      facts_[node.outputs[0]].operand = y;
      for (Operation& each : std::span(sketch.operations).subspan(operations)) each.node = index;
      return {};
    } catch (Refusal& refusal) {
      while (sketch.operands.size() > operands) sketch.operands.pop_back();
      while (sketch.operations.size() > operations) sketch.operations.pop_back();
      while (sketch.inputs.size() > inputs) sketch.inputs.pop_back();
      if (attempt != Try::kInIntegers) return std::move(refusal.reason);
    }
  }
}

void Lowering::add_output(ValueId value) {
  const Id id = facts_[value].operand;
  if (id == kNoId) return;
  const DType dtype = graph_.type(value).dtype;
  sketch.outputs.push_back(
      {value, id, is_flipped(dtype), byte_size(dtype, element_count(shape(id)))});
}

}  // namespace twite::nnapi
