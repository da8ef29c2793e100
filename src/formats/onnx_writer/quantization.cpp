// Quantize and Dequantize: ONNX's operators for the types and shapes that they take.
#include <cmath>

#include "formats/onnx_writer/step.h"
#include "graph/make.h"

namespace twite::onnx_writer {
namespace {

Ref conversion_operator(const char* type, int axis, int64_t block, const Step& step) {
  Emitter& out = step.out;
  const Shape& sizes = step.type(0).shape;
  const DType floats = step.type(1).dtype;
  const DType integers = step.type(2).dtype;
  if (dtype_bits(integers) > 16 || (floats != DType::kF32 && floats != DType::kF16)) return nullptr;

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
  if (dtype_bits(integers) != 8) out.document().require_opset(21);

  Ref zero = out.reshape(step[2], shape);
  const auto dims = constant_dims(shape);
  if (const auto value = step.uniform_value(2); value && dims) {
    const std::vector<double> values(static_cast<size_t>(element_count(*dims)), *value);
    zero = out.document().constant(constant_from(Tensor::from_floats(integers, *dims, values)));
  }
  return out.add(type, step.result().dtype, {step[0], out.reshape(step[1], shape), zero},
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
    if (Ref y = conversion_operator("QuantizeLinear", op.axis, op.block, step)) return y;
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
  if (Ref y = conversion_operator("DequantizeLinear", op.axis, op.block, step)) return y;
  return step.expand([&](Values in) {
    const DType floats = in[1].dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
    const Value zero = by_element(in[2], in[0], op.axis, op.block, DType::kI64);
    const Value steps = make::cast(make::cast(in[0], DType::kI64) - zero, floats);
    return make::cast(steps * by_element(in[1], in[0], op.axis, op.block, floats), in[1].dtype());
  });
}

}  // namespace twite::onnx_writer
