// What ONNX Runtime's optimizers fuse, apart from attention. Each is taken apart again, and the
// passes fuse what suits our kernels.
#include "formats/lowering/formulas.h"
#include "formats/onnx/call.h"
#include "formats/onnx/lookup.h"

namespace twite::onnx {
namespace {

Value plus_input(const Call& call, Value x, size_t index) {
  return call.optional_input(index) ? x + call.input(index, 0, x.rank()) : x;
}

// ---- Activations

template <UnaryFn Fn>
Results biased_gelu(const Call& call) {
  return {make::map(plus_input(call, call.input(0), 1), Fn)};
}

Results quick_gelu(const Call& call) {
  const Value x = call.input(0);
  const float alpha = call.real("alpha", 1.702F);
  return {alpha == 1 ? make::map(x, UnaryFn::kSilu) : x * make::map(x * alpha, UnaryFn::kSigmoid)};
}

// ---- Products

Results fused_conv(const Call& call) {
  const Value product =
      call.lower_as("Conv", {call.input(0), call.input(1), call.optional_input(2)})[0];
  const Value y = plus_input(call, product, 3);
  if (!call.has("activation")) return {y};
  const std::string_view name = call.text("activation");
  const std::vector<float> given = call.reals("activation_params");
  const auto with = [&](UnaryFn fn, size_t count) -> Results {
    expect(given.size() == count, name, " needs ", count, " activation_params, not ", given.size());
    return {make::map(y, fn, given[0], count > 1 ? given[1] : 0)};
  };
  if (name == "LeakyRelu") return with(UnaryFn::kLeakyRelu, 1);
  if (name == "Clip") return with(UnaryFn::kClamp, 2);
  if (name == "HardSigmoid") return with(UnaryFn::kHardSigmoid, 2);
  if (name == "HardSwish" && !given.empty()) return with(UnaryFn::kHardSwish, 2);
  return call.lower_as(name, {y}, "activation_");
}

Results fused_gemm(const Call& call) {
  Results product = call.lower_as("Gemm", {call.input(0), call.input(1), call.optional_input(2)});
  if (!call.has("activation")) return product;
  return call.lower_as(call.text("activation"), product, "activation_");
}

Results fused_matmul(const Call& call) {
  const auto operand = [&](size_t index, const char* batch_flag, const char* flag) {
    Value x = call.input(index, 1);
    if (call.flag(batch_flag)) x = make::move_axis(call.input(index, 3), 0, -2);
    return call.flag(flag) && x.rank() > 1 ? make::move_axis(x, -1, -2) : x;
  };
  const Value y =
      make::matmul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB"));
  const float alpha = call.real("alpha", 1);
  return {alpha == 1 ? y : y * alpha};
}

// ---- Normalizations

Value normalize_last(const Call& call, Value x, bool center) {
  const op::Normalize op{{x.rank() - 1}, call.real("epsilon", 1e-12F), center};
  return call.builder().add(op, {x});
}

// The simplified form is RMS normalization, which has no beta. The two outputs that are left out
// serve training.
template <bool Center>
Results skip_normalization(const Call& call) {
  const Value x = call.input(0, 1);
  const Value sum = plus_input(call, x, Center ? 4 : 3) + call.input(1, 1, x.rank());
  const Value y = normalize_last(call, sum, Center) * call.input(2, 1, 1);
  return {Center ? plus_input(call, y, 3) : y, {}, {}, sum};
}

Results embed_layer_normalization(const Call& call) {
  Builder& builder = call.builder();
  const Value words = call.input(0, 2, 2);
  const Value places =
      call.optional_input(8) ? call.input(8, 2, 2) : make::iota(builder, words.size(1));
  Value sum = look_up(call.input(2, 2, 2), words) + look_up(call.input(3, 2, 2), places);
  if (call.optional_input(1)) sum = sum + look_up(call.input(4, 2, 2), call.input(1, 2, 2));
  const Value y = normalize_last(call, sum, true) * call.input(5, 1, 1) + call.input(6, 1, 1);

  Value lengths = make::broadcast(make::scalar(builder, DType::kI32, 0), {words.size(0)});
  if (call.optional_input(7)) {
    const Value mask = call.input(7, 2, 2);
    const Value ones = make::binary(BinaryFn::kEqual, mask, make::scalar_like(mask, 1));
    lengths = make::squeeze(make::reduce(make::cast(ones, DType::kI32), Reduction::kSum, {1}), {1});
  }
  return {y, lengths, sum};
}

constexpr Operator kFusionOperators[] = {
    {"com.microsoft:BiasGelu", biased_gelu<UnaryFn::kGelu>, 2},
    {"com.microsoft:EmbedLayerNormalization", embed_layer_normalization, 9,
     "epsilon mask_index_type=0|1"},
    {"com.microsoft:FastGelu", biased_gelu<UnaryFn::kGeluTanh>, 2},
    {"com.microsoft:FusedConv", fused_conv, 4,
     "activation=Clip|HardSigmoid|HardSwish|LeakyRelu|Relu|Sigmoid|Tanh activation_params "
     "auto_pad dilations group kernel_shape pads strides"},
    {"com.microsoft:FusedGemm", fused_gemm, 3,
     "activation=Elu|HardSigmoid|LeakyRelu|ParametricSoftplus|Relu|ScaledTanh|Selu|Sigmoid|"
     "Softplus|Softsign|Tanh|ThresholdedRelu activation_alpha activation_beta activation_gamma "
     "alpha beta transA transB"},
    {"com.microsoft:FusedMatMul", fused_matmul, 2, "alpha transA transB transBatchA transBatchB"},
    {"com.microsoft:Gelu", biased_gelu<UnaryFn::kGelu>, 1},
    {"com.microsoft:QuickGelu", quick_gelu, 1, "alpha"},
    {"com.microsoft:SkipLayerNormalization", skip_normalization<true>, 5, "epsilon"},
    {"com.microsoft:SkipSimplifiedLayerNormalization", skip_normalization<false>, 4, "epsilon"},
    {"com.microsoft:TransposeMatMul", fused_matmul, 2, "alpha transA transB"},
};

}  // namespace

std::span<const Operator> fusion_operators() { return kFusionOperators; }

}  // namespace twite::onnx
