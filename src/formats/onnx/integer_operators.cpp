// The operators that take quantized tensors. Each is its float operator between conversions, which
// the passes gather again.
#include "formats/onnx/quantization.h"

namespace twite::onnx {
namespace {

// The input at `index`, which its scale and zero point follow.
Value real_input(const Call& call, size_t index, int64_t axis = -1) {
  return coded_input(call, {index, index + 1, index + 2}, axis).real();
}

// The axis along which a list of scales runs in a matmul's left operand.
int64_t row_axis(const Call& call) { return call.input(0, 1).rank() > 1 ? -2 : -1; }

// An int32 bias, whose scale is that of the product. The weights' scales run along its last axis.
Value real_bias(Value bias, const CodedValue& x, const CodedValue& weights) {
  expect(bias.dtype() == DType::kI32, "the bias is ", bias.dtype(), ", but must be int32");
  bias = make::with_rank(bias, std::max(bias.rank(), 1));
  const Value scale = make::along_axis(make::reshape(x.scale, {}) * weights.scale, -1, bias.rank());
  Builder& builder = bias.builder();
  bias = make::broadcast(bias, make::broadcast_shapes(builder, bias.shape(), scale.shape()));
  return CodedValue{bias, scale, filled_with(builder, DType::kI32, 0, scale.shape())}.real();
}

Value with_float_bias(const Call& call, Value y, size_t index) {
  return call.optional_input(index) ? y + make::cast(call.input(index, 1, 1), y.dtype()) : y;
}

// ---- Products

Results qlinear_conv(const Call& call) {
  const CodedValue x = coded_input(call, {0, 1, 2});
  const CodedValue weights = coded_input(call, {3, 4, 5}, 0);
  const Value bias = call.optional_input(8) ? real_bias(call.input(8, 1, 1), x, weights) : Value();
  const Value y = call.lower_as("Conv", {x.real(), weights.real(), bias})[0];
  return {quantized_result(call, y, 6, x.integers.dtype())};
}

Results qlinear_matmul(const Call& call) {
  const Value y = make::matmul(real_input(call, 0, row_axis(call)), real_input(call, 3));
  return {quantized_result(call, y, 6, call.input(0).dtype())};
}

Results quantized_gemm(const Call& call) {
  const op::MatMul matmul{call.flag("transA"), call.flag("transB")};
  call.input(0, 2, 2);
  call.input(3, 2, 2);
  const CodedValue a = coded_input(call, {0, 1, 2});
  CodedValue b = coded_input(call, {3, 4, 5}, matmul.transpose_b ? 0 : 1);
  if (const float alpha = call.real("alpha", 1); alpha != 1) b.scale = b.scale * alpha;
  Value y = call.builder().add(matmul, {a.real(), b.real()});
  if (call.optional_input(6)) y = y + real_bias(call.input(6, 0, 2), a, b);
  return {call.optional_input(7) ? quantized_result(call, y, 7, a.integers.dtype()) : y};
}

Results conv_integer(const Call& call) {
  const Value x = whole_steps_of(call, 0, 2, 1);
  return {make::cast(call.lower_as("Conv", {x, whole_steps_of(call, 1, 3, 0)})[0], DType::kI32)};
}

Results matmul_integer(const Call& call) {
  const Value a = whole_steps_of(call, 0, 2, row_axis(call));
  return {make::cast(make::matmul(a, whole_steps_of(call, 1, 3, -1)), DType::kI32)};
}

Results matmul_integer_to_float(const Call& call) {
  const Value a = coded_input(call, {0, 2, 4}).real();
  const Value y = make::matmul(a, coded_input(call, {1, 3, 5}).real());
  return {make::cast(with_float_bias(call, y, 6), call.input(2).dtype())};
}

Results dynamic_quantize_matmul(const Call& call) {
  const Value a = dynamically_quantized(call.input(0, 1)).real();
  return {with_float_bias(call, make::matmul(a, real_input(call, 1)), 4)};
}

// ---- Layers

template <BinaryFn Fn>
Results qlinear_binary(const Call& call) {
  const Value y = make::binary(Fn, real_input(call, 0), real_input(call, 3));
  return {quantized_result(call, y, 6, call.input(0).dtype())};
}

// The standard operator `name` of one input, which may have its channels last.
Results between_grids(const Call& call, const char* name) {
  const bool is_last = call.flag("channels_last");
  const Value x = real_input(call, 0);
  const Value y = call.lower_as(name, {is_last ? make::channels_first(x) : x})[0];
  return {quantized_result(call, is_last ? make::channels_last(y) : y, 3, call.input(0).dtype())};
}

Results qlinear_average_pool(const Call& call) { return between_grids(call, "AveragePool"); }
Results qlinear_global_pool(const Call& call) { return between_grids(call, "GlobalAveragePool"); }
Results qlinear_leaky_relu(const Call& call) { return between_grids(call, "LeakyRelu"); }
Results qlinear_reduce_mean(const Call& call) { return between_grids(call, "ReduceMean"); }
Results qlinear_sigmoid(const Call& call) { return between_grids(call, "Sigmoid"); }

// As Softmax was in the opset that an attribute names.
Results qlinear_softmax(const Call& call) {
  const Value x = real_input(call, 0);
  const int axis = call.axis(x.rank(), -1);
  Shape shape = x.shape();
  if (call.integer("opset") < 13) {
    shape[axis] = product(std::span(shape).subspan(static_cast<size_t>(axis)));
    shape.resize(static_cast<size_t>(axis) + 1);
  }
  const Value y = call.builder().add(op::Softmax{axis}, {make::reshape(x, shape)});
  return {quantized_result(call, make::reshape(y, x.shape()), 3, call.input(0).dtype())};
}

Results qlinear_concat(const Call& call) {
  std::vector<Value> parts;
  for (size_t i = 2; i < call.input_count(); i += 3) parts.push_back(real_input(call, i));
  const Value y = make::concat(parts, call.integer("axis"));
  return {quantized_result(call, y, 0, call.input(2).dtype())};
}

Results qlinear_where(const Call& call) {
  const Value y = make::select(call.input(0), real_input(call, 1), real_input(call, 4));
  return {quantized_result(call, y, 7, call.input(1).dtype())};
}

// ---- Whole blocks of a network

Results quantized_attention(const Call& call) {
  const Value x = coded_input(call, {0, 3, 6}).real();
  return call.lower_as("com.microsoft:Attention",
                       {x, coded_input(call, {1, 4, 7}).real(), call.input(2),
                        call.optional_input(5), call.optional_input(8)});
}

Results quantized_embedding(const Call& call) {
  std::vector<Value> inputs{call.input(0), call.optional_input(1)};
  for (size_t i = 2; i < 7; ++i) {
    inputs.push_back(call.optional_input(i) ? coded_input(call, {i, i + 6, i + 11}).real()
                                            : Value());
  }
  inputs.push_back(call.optional_input(7));
  return call.lower_as("com.microsoft:EmbedLayerNormalization", inputs);
}

// The weights stay quantized, and the inputs and states are not rounded.
Results dynamic_quantize_lstm(const Call& call) {
  std::vector<Value> inputs;
  for (size_t i = 0; i < 8; ++i) inputs.push_back(call.optional_input(i));
  for (const size_t i : {1U, 2U}) {
    const Value weights = call.input(i, 3, 3);
    const Value scale = scale_input(call, 6 + 2 * i, Scales::kNotNegative);
    const Shape shape{weights.size(0), 1, scale.rank() == 2 ? scale.size(1) : 1};
    const CodedValue coded{weights, make::reshape(scale, shape),
                           make::reshape(call.input(7 + 2 * i), shape)};
    inputs[i] = make::move_axis(coded.real(), 2, 1);
  }
  return call.lower_as("LSTM", inputs);
}

constexpr const char* kConvAttributes = "auto_pad dilations group kernel_shape pads strides";

constexpr Operator kIntegerOperators[] = {
    {"ConvInteger", conv_integer, 4, kConvAttributes},
    {"MatMulInteger", matmul_integer, 4},
    {"QLinearConv", qlinear_conv, 9, kConvAttributes},
    {"QLinearMatMul", qlinear_matmul, 8},
    {"com.microsoft:DynamicQuantizeLSTM", dynamic_quantize_lstm, 12,
     "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional "
     "hidden_size input_forget"},
    {"com.microsoft:DynamicQuantizeMatMul", dynamic_quantize_matmul, 5},
    {"com.microsoft:MatMulIntegerToFloat", matmul_integer_to_float, 7},
    {"com.microsoft:QAttention", quantized_attention, 9,
     "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 scale unidirectional"},
    {"com.microsoft:QEmbedLayerNormalization", quantized_embedding, 18, "epsilon"},
    {"com.microsoft:QGemm", quantized_gemm, 9, "alpha transA transB"},
    {"com.microsoft:QLinearAdd", qlinear_binary<BinaryFn::kAdd>, 8},
    {"com.microsoft:QLinearAveragePool", qlinear_average_pool, 5,
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
    {"com.microsoft:QLinearConcat", qlinear_concat, kAnyNumber, "axis"},
    {"com.microsoft:QLinearGlobalAveragePool", qlinear_global_pool, 5, "channels_last"},
    {"com.microsoft:QLinearLeakyRelu", qlinear_leaky_relu, 5, "alpha"},
    {"com.microsoft:QLinearMul", qlinear_binary<BinaryFn::kMul>, 8},
    {"com.microsoft:QLinearReduceMean", qlinear_reduce_mean, 5, "axes keepdims"},
    {"com.microsoft:QLinearSigmoid", qlinear_sigmoid, 5},
    {"com.microsoft:QLinearSoftmax", qlinear_softmax, 5, "axis opset"},
    {"com.microsoft:QLinearWhere", qlinear_where, 9},
};

}  // namespace

std::span<const Operator> integer_operators() { return kIntegerOperators; }

}  // namespace twite::onnx
