#include "formats/tflite/weights.h"

#include <algorithm>

#include "formats/lowering/formulas.h"

namespace twite::tflite {
namespace {

struct Dequantized {
  op::Dequantize op;
  std::array<Value, 3> operands;
};

std::optional<Dequantized> as_dequantized(Value x) {
  Builder& builder = x.builder();
  const Node* node = builder.graph().producer(x.id());
  const auto* op = node != nullptr ? node->as<op::Dequantize>() : nullptr;
  if (op == nullptr) return std::nullopt;
  const auto operand = [&](size_t index) { return builder.value(node->inputs[index]); };
  return Dequantized{*op, {operand(0), operand(1), operand(2)}};
}

}  // namespace

bool is_dynamic_range(const Call& call, size_t input, size_t weights) {
  return is_float(call.input_info(input).dtype) && call.input_info(weights).coding;
}

Value real_weights(const Call& call, size_t index, bool for_floats) {
  const TensorInfo& tensor = call.input_info(index);
  if (!for_floats || tensor.dtype != DType::kU8 || !tensor.coding ||
      tensor.coding->zero_points != Ints{0}) {
    return call.floats(index);
  }
  TensorInfo meant = tensor;
  meant.coding->zero_point = cast_constant(tensor.coding->zero_point, DType::kI8);
  return to_real(meant, make::cast(call.raw(index), DType::kI8));
}

Value transposed_weights(Value weights, const Dims& order) {
  auto coded = as_dequantized(weights);
  if (!coded) return make::transpose(weights, order);
  for (Value& operand : coded->operands) operand = make::transpose(operand, order);
  coded->op.axis = static_cast<int>(inverse_permutation(order)[coded->op.axis]);
  return weights.builder().add(coded->op, coded->operands);
}

Value gathered_rows(Value table, Value indices) {
  Builder& builder = table.builder();
  const op::Gather gather{.from_end = false};
  auto coded = as_dequantized(table);
  if (!coded || (coded->op.block > 1 && coded->op.axis == 0)) {
    return builder.add(gather, {table, indices});
  }
  const Value list = make::reshape(indices, {product(indices.shape())});
  for (Value& operand : coded->operands) {
    const bool is_shared = &operand != coded->operands.data() && operand.size(0) == 1;
    if (!is_shared) operand = builder.add(gather, {operand, list});
  }
  Shape shape = indices.shape();
  for (int axis = 1; axis < table.rank(); ++axis) shape.push_back(table.size(axis));
  return make::reshape(builder.add(coded->op, coded->operands), shape);
}

Value real_bias(const Call& call, size_t index, size_t input, size_t weights) {
  if (!call.has_input(index)) return {};
  const Value stored = call.raw(index);
  const Shape flat{product(stored.shape())};
  const std::optional<Coding>& x = call.input_info(input).coding;
  const std::optional<Coding>& w = call.input_info(weights).coding;
  if (is_float(stored.dtype()) || !x || !w || x->scales.size() != 1 || w->scales.empty()) {
    return make::reshape(call.floats(index), flat);
  }
  const Dims shape{std::ssize(w->scales)};
  Tensor scales(DType::kF32, shape);
  std::ranges::transform(w->scales, scales.as<float>(),
                         [&](float scale) { return scale * x->scales[0]; });
  const Tensor zeros = Tensor::from_ints(stored.dtype(), shape, Ints(w->scales.size()));
  const TensorInfo meant{.name = call.input_info(index).name,
                         .coding = Coding{constant_from(std::move(scales)), constant_from(zeros)}};
  return to_real(meant, make::reshape(stored, flat));
}

Value dynamically_quantized(Value x, int first_axis, bool symmetric) {
  const auto extreme = [&](Reduction which) {
    return make::reduce(x, which, axes_from(first_axis, x));
  };
  const Value zero = make::scalar_like(x, 0);
  const Value above = make::binary(BinaryFn::kMax, extreme(Reduction::kMax), zero);
  const Value below = make::binary(BinaryFn::kMax, extreme(Reduction::kMin) * -1, zero);
  const Value step =
      symmetric ? make::binary(BinaryFn::kMax, above, below) / 127 : (above + below) / 255;
  // Where all is 0, any scale serves. This one is far from those that a product would flush to 0.
  const Value scale = make::binary(BinaryFn::kMax, step, make::scalar_like(x, 1e-20));
  const Value point = symmetric
                          ? make::broadcast(make::scalar(x.builder(), DType::kI8, 0), scale.shape())
                          : make::cast(make::map(below / scale, UnaryFn::kRound) - 128, DType::kI8);
  const Value bytes = x.builder().add(op::Quantize{}, {x, scale, point});
  return x.builder().add(op::Dequantize{}, {bytes, scale, point});
}

}  // namespace twite::tflite
