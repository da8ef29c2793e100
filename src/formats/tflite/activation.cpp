// Activations, and the normalizations along the last axis.
#include <cmath>
#include <numbers>

#include "formats/tflite/int16_functions.h"

namespace twite::tflite {
namespace {

Results mapped(const Call& call, UnaryFn fn, float alpha = 0, float beta = 0) {
  return {make::map(call.floats(0), fn, alpha, beta)};
}

// These three are also fused activations, of this number.
template <int Function>
Results rectifier(const Call& call) {
  return {activated(call.input(0), Function)};
}

Results relu_0_to_1(const Call& call) { return mapped(call, UnaryFn::kClamp, 0, 1); }
Results logistic(const Call& call) { return mapped(call, UnaryFn::kSigmoid); }
Results elu(const Call& call) { return mapped(call, UnaryFn::kElu, 1); }
Results leaky_relu(const Call& call) { return mapped(call, UnaryFn::kLeakyRelu, call.real(0)); }
Results hard_swish(const Call& call) { return mapped(call, UnaryFn::kHardSwish, 1.0F / 6, 0.5F); }

Results hyperbolic_tangent(const Call& call) {
  return is_int16_function(call) ? Results{int16_tanh(call)} : mapped(call, UnaryFn::kTanh);
}

float gelu_by_erf(float x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<float>); }

float gelu_by_tanh(float x) {
  constexpr float kSlope = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return x / 2 * (1 + std::tanh(kSlope * (x + 0.044715F * x * x * x)));
}

Results gelu(const Call& call) {
  if (is_int16_function(call)) {
    return {int16_function(call, call.flag(0) ? gelu_by_tanh : gelu_by_erf)};
  }
  return mapped(call, call.flag(0) ? UnaryFn::kGeluTanh : UnaryFn::kGelu);
}

Results softmax(const Call& call) {
  const Value x = call.floats(0, 1);
  const float beta = call.real(0);
  if (is_int16_function(call) && beta > 0) return {int16_softmax(call, beta)};
  return {call.builder().add(op::Softmax{x.rank() - 1}, {beta == 1 ? x : x * beta})};
}

Results log_softmax(const Call& call) {
  const Value x = call.floats(0, 1);
  return {call.builder().add(op::Softmax{x.rank() - 1, true}, {x})};
}

Results l2_normalization(const Call& call) {
  const Value x = call.floats(0, 1);
  const Value norm = make::map(make::reduce(x * x, Reduction::kSum, {-1}), UnaryFn::kSqrt);
  const Value y = x / make::binary(BinaryFn::kMax, norm, make::scalar_like(x, 1e-6));
  return {activated(y, call.choice(0))};
}

constexpr Operator kActivationOperators[] = {
    {"ELU", elu, 1},
    {"GELU", gelu, 1, 116, 1},
    {"HARD_SWISH", hard_swish, 1},
    {"L2_NORMALIZATION", l2_normalization, 1, 12, 1},
    {"LEAKY_RELU", leaky_relu, 1, 75, 1},
    {"LOGISTIC", logistic, 1},
    {"LOG_SOFTMAX", log_softmax, 1},
    {"RELU", rectifier<1>, 1},
    {"RELU6", rectifier<3>, 1},
    {"RELU_0_TO_1", relu_0_to_1, 1},
    {"RELU_N1_TO_1", rectifier<2>, 1},
    {"SOFTMAX", softmax, 1, 9, 1},
    {"TANH", hyperbolic_tangent, 1},
};

}  // namespace

std::span<const Operator> activation_operators() { return kActivationOperators; }

}  // namespace twite::tflite
