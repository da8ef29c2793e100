// Activation functions with parameters or of several steps.
#include <limits>

#include "formats/lowering/formulas.h"
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Value less(Value a, Value b) { return make::binary(BinaryFn::kLess, a, b); }

Results relu(const Call& call) {
  const Value x = call.input(0);
  if (is_float(x.dtype())) return {make::map(x, UnaryFn::kClamp, 0, kInfinity)};
  return {make::binary(BinaryFn::kMax, x, make::scalar_like(x, 0))};
}

// One of Clip's bounds, if it is absent or a constant that a float holds exactly.
std::optional<float> constant_bound(const Call& call, size_t index, float absent) {
  if (!call.optional_input(index)) return absent;
  const auto tensor = call.builder().try_evaluate(call.scalar_input(index));
  if (!tensor) return std::nullopt;
  const double bound = tensor->to_floats()[0];
  const auto narrowed = static_cast<float>(bound);
  return narrowed == bound ? std::optional(narrowed) : std::nullopt;
}

Results clip(const Call& call) {
  Value x = call.input(0);
  const auto low =
      call.is_attribute("min", 1) ? call.real("min") : constant_bound(call, 1, -kInfinity);
  const auto high =
      call.is_attribute("max", 2) ? call.real("max") : constant_bound(call, 2, kInfinity);
  if (low && high && is_float(x.dtype())) return {make::map(x, UnaryFn::kClamp, *low, *high)};
  expect(call.attribute_count() == 0, "only floats can be clipped by attributes");
  if (call.optional_input(1)) x = make::binary(BinaryFn::kMax, x, call.scalar_input(1));
  if (call.optional_input(2)) x = make::binary(BinaryFn::kMin, x, call.scalar_input(2));
  return {x};
}

Results leaky_relu(const Call& call) {
  return {make::map(call.input(0), UnaryFn::kLeakyRelu, call.real("alpha", 0.01F))};
}

Results prelu(const Call& call) {
  const Value x = call.input(0);
  Value slope = call.input(1);
  if (call.opset() < 7 && slope.rank() == 1 && x.rank() > 1) {
    slope = make::along_axis(slope, 1, x.rank());
  }
  return {make::binary(BinaryFn::kPrelu, x, slope)};
}

Results thresholded_relu(const Call& call) {
  const Value x = call.input(0);
  const Value passes = less(make::scalar_like(x, call.real("alpha", 1)), x);
  return {make::select(passes, x, make::scalar_like(x, 0))};
}

Results shrink(const Call& call) {
  const DType dtype = call.input(0).dtype();
  const Value x = widened(call.input(0));
  const Value kept =
      less(make::scalar_like(x, call.real("lambd", 0.5F)), make::map(x, UnaryFn::kAbs));
  const Value shrunk = x - make::map(x, UnaryFn::kSign) * call.real("bias", 0);
  return {make::cast(make::select(kept, shrunk, make::scalar_like(x, 0)), dtype)};
}

Results elu(const Call& call) {
  return {make::map(call.input(0), UnaryFn::kElu, call.real("alpha", 1))};
}

Results selu(const Call& call) {
  const Value x = make::map(call.input(0), UnaryFn::kElu, call.real("alpha", 1.67326319F));
  return {x * call.real("gamma", 1.05070102F)};
}

Results celu(const Call& call) { return {celu_of(call.input(0), call.real("alpha", 1))}; }

Results hard_sigmoid(const Call& call) {
  return {make::map(call.input(0), UnaryFn::kHardSigmoid, call.real("alpha", 0.2F),
                    call.real("beta", 0.5F))};
}

Results hard_swish(const Call& call) {
  return {make::map(call.input(0), UnaryFn::kHardSwish, 1.0F / 6, 0.5F)};
}

Results swish(const Call& call) {
  const Value x = call.input(0);
  const float alpha = call.real("alpha", 1);
  return {alpha == 1 ? make::map(x, UnaryFn::kSilu) : x * make::map(x * alpha, UnaryFn::kSigmoid)};
}

Results gelu(const Call& call) {
  const auto fn =
      call.choice<UnaryFn>("approximate", {{"none", UnaryFn::kGelu}, {"tanh", UnaryFn::kGeluTanh}});
  return {make::map(call.input(0), fn)};
}

template <Results (*Gate)(const Call&)>
Results gated(const Call& call) {
  return {Gate(call)[0] * call.input(1)};
}

Results mish(const Call& call) { return {mish_of(call.input(0))}; }

Results softsign(const Call& call) {
  const Value x = call.input(0);
  return {x / (make::map(x, UnaryFn::kAbs) + 1)};
}

// ScaledTanh and ParametricSoftplus, which are retired.
template <UnaryFn Fn>
Results scaled(const Call& call) {
  return {make::map(call.input(0) * call.real("beta"), Fn) * call.real("alpha")};
}

// ---- Along an axis

Value softmax(Value x, int axis) { return x.builder().add(op::Softmax{axis, false}, {x}); }
Value log_softmax(Value x, int axis) { return x.builder().add(op::Softmax{axis, true}, {x}); }

Value hardmax(Value x, int axis) {
  const Value winner = x.builder().add(op::ArgReduce{axis}, {x});
  const Value places = make::along_axis(make::iota(x.builder(), x.size(axis)), axis, x.rank());
  return make::cast(make::binary(BinaryFn::kEqual, places, winner), x.dtype());
}

// Before opset 13, these take the axis and all that follow it as one.
template <Value (*Fn)(Value, int)>
Results along_axis(const Call& call) {
  const Value x = call.input(0, 1);
  if (call.opset() >= 13) return {Fn(x, call.axis(x.rank(), -1))};
  const int axis = call.axis(x.rank(), x.rank() > 1 ? 1 : 0);
  const Shape shape = x.shape();
  Shape merged(shape.begin(), shape.begin() + axis);
  merged.push_back(product(std::span(shape).subspan(static_cast<size_t>(axis))));
  return {make::reshape(Fn(make::reshape(x, merged), axis), shape)};
}

constexpr Operator kActivationOperators[] = {
    {"Celu", celu, 1, "alpha"},
    {"Clip", clip, 3, "min max"},
    {"Elu", elu, 1, "alpha"},
    {"GeGLU", gated<gelu>, 2, "approximate=none|tanh"},
    {"Gelu", gelu, 1, "approximate=none|tanh"},
    {"HardSigmoid", hard_sigmoid, 1, "alpha beta"},
    {"HardSwish", hard_swish, 1},
    {"Hardmax", along_axis<hardmax>, 1, "axis"},
    {"LeakyRelu", leaky_relu, 1, "alpha"},
    {"LogSoftmax", along_axis<log_softmax>, 1, "axis"},
    {"Mish", mish, 1},
    {"PRelu", prelu, 2},
    {"ParametricSoftplus", scaled<UnaryFn::kSoftplus>, 1, "alpha beta"},
    {"Relu", relu, 1},
    {"ScaledTanh", scaled<UnaryFn::kTanh>, 1, "alpha beta"},
    {"Selu", selu, 1, "alpha gamma"},
    {"Shrink", shrink, 1, "bias lambd"},
    {"Softmax", along_axis<softmax>, 1, "axis"},
    {"Softsign", softsign, 1},
    {"SwiGLU", gated<swish>, 2, "alpha"},
    {"Swish", swish, 1, "alpha"},
    {"ThresholdedRelu", thresholded_relu, 1, "alpha"},
};

}  // namespace

std::span<const Operator> activation_operators() { return kActivationOperators; }

}  // namespace twite::onnx
