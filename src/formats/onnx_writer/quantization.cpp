// Quantize and Dequantize: ONNX's operators for the types and shapes that they take. Products that
// quantize in the run.
#include <algorithm>
#include <cmath>

#include "formats/onnx_writer/step.h"
#include "graph/make.h"

namespace twite::onnx_writer {
namespace {

bool has_no_offset(const Step& step) {
  if (step.uniform_value(2) == 0.0) return true;
  if (!step[2]->constant) return false;
  const Tensor zero_points = step[2]->constant->load();
  return std::all_of(zero_points.data(), zero_points.data() + zero_points.bytes(),
                     [](std::byte each) { return each == std::byte{0}; });
}

// With one scale and zero point, the layout is of no account.
Ref conversion_on_grid(const Step& step, Ref scale, Ref zero) {
  Emitter& out = step.out;
  const DType dtype = step.result().dtype;
  if (step.node.as<op::Quantize>() != nullptr) {
    const Layout layout(step);
    return layout.leave(out.add("QuantizeLinear", dtype, {layout.enter(step[0]), scale, zero}));
  }
  if (dtype_bits(step[0]->dtype) == 8) return out.dequantize(step[0], scale, zero);
  return out.add("DequantizeLinear", dtype, {step[0], scale, zero});
}

Ref conversion_operator(int axis, int64_t block, const Step& step) {
  Emitter& out = step.out;
  const bool rounds = step.node.as<op::Quantize>() != nullptr;
  const Shape& sizes = step.type(0).shape;
  const DType floats = step.type(1).dtype;
  const DType integers = step.type(2).dtype;
  const bool is_bias = !rounds && integers == DType::kI32 && has_no_offset(step);
  if (dtype_bits(integers) > 16 && !is_bias) return nullptr;
  if (floats != DType::kF32 && floats != DType::kF16) return nullptr;

  Shape shape = step.type(1).shape;
  Attributes attributes;
  if (product(shape) == 1) {
    shape.clear();
  } else if (block > 1) {
    Shape blocks = sizes;
    blocks[axis] = ceil_div(sizes[axis], block);
    if (shape != blocks) return nullptr;
    attributes = {{"axis", axis}, {"block_size", block}};
    out.document().require_opset(21);
  } else {
    if (product(shape) != shape[axis]) return nullptr;
    shape = Shape{product(shape)};
    attributes = {{"axis", axis}};
  }
  if (floats == DType::kF16) out.document().require_opset(19);
  if (dtype_bits(integers) != 8 && !is_bias) out.document().require_opset(21);

  Ref scale = out.reshape(step[1], shape);
  Ref zero = out.reshape(step[2], shape);
  const auto dims = constant_dims(shape);
  if (is_bias || (!rounds && !shape.empty() && block > 1 && has_no_offset(step))) {
    zero = nullptr;
  } else if (const auto value = step.uniform_value(2); value && dims) {
    zero = uniform_constant(out, integers, *value, *dims);
  }
  if (integers == DType::kI8 && step[0]->constant && zero != nullptr && zero->constant &&
      zero->name.empty()) {
    // ONNX Runtime's cure for saturation shifts both, and fails if two weights share a zero point.
    const std::string& weight = step[0]->name;
    zero = out.document().constant(zero->constant,
                                   (weight.empty() ? str(step[0]->id) : weight) + "_zero_point");
  }
  if (shape.empty()) return conversion_on_grid(step, scale, zero);
  Refs operands{step[0], scale, zero};
  if (block > 1) {
    // ONNX Runtime fails to load a subgraph that multiplies by blocks from the graph around it.
    for (Ref& operand : operands) operand = out.local(operand);
  }
  return out.add(rounds ? "QuantizeLinear" : "DequantizeLinear", step.result().dtype, operands,
                 attributes);
}

// The scale or the zero point, with an entry for each element of a block.
Value by_element(Value entries, Value x, int axis, int64_t block, DType dtype) {
  entries = make::cast(entries, dtype);
  if (block == 1 || entries.size(axis) == 1) return entries;
  Builder& builder = x.builder();
  return make::gather(entries, make::iota(builder, x.size(axis)) / make::size(builder, block),
                      axis);
}

}  // namespace

Ref say(const op::Quantize& op, const Step& step) {
  if (step.type(0).dtype == step.type(1).dtype) {
    if (Ref y = conversion_operator(op.axis, op.block, step)) return y;
  }
  return step.expand([&](Values in) {
    const DType integers = in[2].dtype();
    const DType floats = in[1].dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
    const Value scale = by_element(in[1], in[0], op.axis, op.block, floats);
    const Value steps = make::map(make::cast(in[0], floats) / scale, UnaryFn::kRound);
    Value y =
        make::cast(steps, DType::kF64) + by_element(in[2], in[0], op.axis, op.block, DType::kF64);
    const double range = std::ldexp(1.0, dtype_bits(integers));
    const double least = is_signed(integers) ? -range / 2 : 0;
    y = make::binary(BinaryFn::kMax, y, make::scalar_like(y, least));
    y = make::binary(BinaryFn::kMin, y, make::scalar_like(y, least + range - 1));
    return make::cast(y, integers);
  });
}

Ref say(const op::Dequantize& op, const Step& step) {
  if (Ref y = conversion_operator(op.axis, op.block, step)) return y;
  return step.expand([&](Values in) {
    const DType floats = in[1].dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
    const Value zero = by_element(in[2], in[0], op.axis, op.block, DType::kI64);
    const Value steps = make::cast(make::cast(in[0], DType::kI64) - zero, floats);
    return make::cast(steps * by_element(in[1], in[0], op.axis, op.block, floats), in[1].dtype());
  });
}

bool is_dynamic_product(const Step& step) {
  const auto* conv = step.node.as<op::Conv>();
  return step.out.document().dynamic_products && step.count() == 2 &&
         (conv == nullptr || conv->groups == 1) && step.made_by<op::Dequantize>(1) &&
         !step.made_by<op::Dequantize>(0);
}

// In the very order of operators that ONNX Runtime fuses.
Ref dynamic_product(const char* type, const Step& step, Ref x, Attributes attributes,
                    int later_axes) {
  constexpr DType kReal = DType::kF32;
  Emitter& out = step.out;
  const Step weights = step.made_by<op::Dequantize>(1).value();
  const double zero_point = weights[2]->constant->load().to_floats()[0];
  Shape channels(static_cast<size_t>(later_axes) + 1, 1);
  channels[0] = step.result().shape.back();

  out.set_name({});
  const Refs bytes = out.add_many("DynamicQuantizeLinear", {DType::kU8, kReal, DType::kU8}, {x});
  out.set_name(step.node.origin ? step.node.origin->name : "");
  Ref sums = out.add(type, DType::kI32,
                     {bytes[0], weights[0], bytes[2], out.scalar(weights[0]->dtype, zero_point)},
                     std::move(attributes));
  Ref scales = out.add("Mul", kReal, {bytes[1], out.reshape(weights[1], channels)});
  return out.add("Mul", kReal, {out.cast(sums, kReal), scales});
}

}  // namespace twite::onnx_writer
