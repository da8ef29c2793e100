// Activation functions, and softmax.

#include "formats/aten/algebra.h"

namespace twite::aten {
namespace {

float parameter_of(const Call& call, const char* name) {
  return static_cast<float>(call.real(name));
}

Results relu(const Call& call) { return {clipped(call.self(), 0, kInf)}; }
Results relu6(const Call& call) { return {clipped(call.self(), 0, 6)}; }
Results silu(const Call& call) { return {make::map(call.self(), UnaryFn::kSilu)}; }
Results mish(const Call& call) { return {mish_of(call.self())}; }
Results celu(const Call& call) { return {celu_of(call.self(), parameter_of(call, "alpha"))}; }
Results log_sigmoid(const Call& call) { return {-make::map(-call.self(), UnaryFn::kSoftplus)}; }

Results hardtanh(const Call& call) {
  return {clipped(call.self(), call.real("min_val"), call.real("max_val"))};
}

template <UnaryFn Fn>
Results hard_gate(const Call& call) {
  return {make::map(call.self(), Fn, 1.0F / 6, 0.5F)};
}

Results leaky_relu(const Call& call) {
  return {make::map(call.self(), UnaryFn::kLeakyRelu, parameter_of(call, "negative_slope"))};
}

Results rrelu(const Call& call) {
  const float slope = (parameter_of(call, "lower") + parameter_of(call, "upper")) / 2;
  return {make::map(call.self(), UnaryFn::kLeakyRelu, slope), call.optional_tensor("noise")};
}

Results prelu(const Call& call) {
  const Value x = call.self();
  const Value slope = call.tensor("weight", 0, 1);
  return {
      make::binary(BinaryFn::kPrelu, x,
                   x.rank() > 1 ? make::along_axis(slope, 1, x.rank()) : make::reshape(slope, {}))};
}

Results prelu_broadcast(const Call& call) {
  return {make::binary(BinaryFn::kPrelu, call.self(), call.tensor("weight"))};
}

Results elu(const Call& call) {
  const Value x = call.self();
  const double stretch = call.real("input_scale");
  const Value y =
      stretch == 1
          ? make::map(x, UnaryFn::kElu, parameter_of(call, "alpha"))
          : choose(below(0, x), x, make::map(x * stretch, UnaryFn::kExpm1) * call.real("alpha"));
  return {scaled(y, call.real("scale"))};
}

Results selu(const Call& call) {
  return {make::map(as_real(call.self()), UnaryFn::kElu, 1.67326324F) * 1.0507009873554805};
}

Results gelu(const Call& call) {
  const auto fn =
      call.choice<UnaryFn>("approximate", {{"none", UnaryFn::kGelu}, {"tanh", UnaryFn::kGeluTanh}});
  return {make::map(call.self(), fn)};
}

Results softplus(const Call& call) {
  const Value x = as_real(call.self());
  const double beta = call.real("beta");
  const Value steep = scaled(x, beta);
  const Value y = scaled(make::map(steep, UnaryFn::kSoftplus), 1 / beta);
  constexpr double kStraightFrom = 17;  // There, the curve is the line to float32's precision.
  const double threshold = call.real("threshold");
  if (threshold >= kStraightFrom && x.dtype() == DType::kF32) return {y};
  return {choose(below(threshold, steep), x, y)};
}

Results threshold(const Call& call) {
  const Value x = call.self();
  return {
      choose(at_most(x, call.value("threshold", x.dtype())), call.value("value", x.dtype()), x)};
}

Results hardshrink(const Call& call) {
  return {choose(at_most(abs_of(call.self()), call.real("lambd")), 0, call.self())};
}

Results softshrink(const Call& call) {
  return {call.self() - clamped(call.self(), -call.real("lambd"), call.real("lambd"))};
}

Results glu(const Call& call) {
  const Value x = call.tensor("self", 1);
  const int axis = call.axis("dim", x.rank());
  const Size half = floor_div(x.size(axis), 2);
  call.builder().require_equal(half * 2, x.size(axis), "the axis to halve has an odd size");
  return {make::slice(x, axis, 0, half) *
          make::map(make::slice(x, axis, half, half), UnaryFn::kSigmoid)};
}

template <bool Log>
Results softmax(const Call& call) {
  const Value x = call.has("half_to_float") && call.flag("half_to_float") ? as_real(call.self())
                                                                          : self_as_asked(call);
  const op::Softmax op{call.axis("dim", x.rank()), Log};
  return {make::reshape(call.builder().add(op, {with_an_axis(x)}), x.shape())};
}

// A row of nothing but -infinity gives zeros.
Results safe_softmax(const Call& call) {
  const Value x = self_as_asked(call);
  const Value largest = make::reduce(x, Reduction::kMax, call.axes("dim", x.rank()));
  return {choose(equals(largest, -kInf), 0, softmax<false>(call)[0])};
}

constexpr Operator kActivationOperators[] = {
    {"_log_softmax", softmax<true>, "self dim half_to_float"},
    {"_prelu_kernel", prelu_broadcast, "self weight"},
    {"_safe_softmax", safe_softmax, "self dim dtype=None"},
    {"_softmax", softmax<false>, "self dim half_to_float"},
    {"celu", celu, "self alpha=1"},
    {"elu", elu, "self alpha=1 scale=1 input_scale=1"},
    {"gelu", gelu, "self approximate=none"},
    {"glu", glu, "self dim=-1"},
    {"hardshrink", hardshrink, "self lambd=0.5"},
    {"hardsigmoid", hard_gate<UnaryFn::kHardSigmoid>, "self"},
    {"hardswish", hard_gate<UnaryFn::kHardSwish>, "self"},
    {"hardtanh", hardtanh, "self min_val=-1 max_val=1"},
    {"leaky_relu", leaky_relu, "self negative_slope=0.01"},
    {"log_sigmoid log_sigmoid_forward", log_sigmoid, "self"},
    {"log_softmax.int special_log_softmax", softmax<true>, "self dim dtype=None"},
    {"mish", mish, "self"},
    {"prelu", prelu, "self weight"},
    {"relu", relu, "self"},
    {"relu6", relu6, "self"},
    {"rrelu", rrelu, "self lower=0.125 upper=0.3333333333333333 training==False generator==None"},
    {"rrelu_with_noise rrelu_with_noise_functional", rrelu,
     "self noise lower=0.125 upper=0.3333333333333333 training==False generator==None"},
    {"selu", selu, "self"},
    {"silu", silu, "self"},
    {"softmax.int special_softmax", softmax<false>, "self dim dtype=None"},
    {"softplus", softplus, "self beta=1 threshold=20"},
    {"softshrink", softshrink, "self lambd=0.5"},
    {"threshold", threshold, "self threshold value"},
};

}  // namespace

std::span<const Operator> activation_operators() { return kActivationOperators; }

}  // namespace twite::aten
