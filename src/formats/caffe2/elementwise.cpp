// Functions of each element, and arithmetic with either of Caffe2's two kinds of broadcasting.
#include <limits>

#include "formats/caffe2/call.h"

namespace twite::caffe2 {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Value same(Call& call) { return call.input(0); }
Value relu(Call& call) { return relu_of(call.input(0)); }
Value stop_gradient(Call& call) { return call.builder.add(op::Detach{}, {call.input(0)}); }
Value scale(Call& call) { return call.input(0) * call.op.real("scale", 1); }
Value square(Call& call) { return call.input(0) * call.input(0); }
Value cast(Call& call) { return make::cast(call.input(0), dtype_of(call.op.integer("to", 1))); }

Value function(Call& call) {
  return make::map(call.input(0), static_cast<UnaryFn>(call.form.row->detail));
}

Value rsqrt(Call& call) {
  return make::map(make::map(call.input(0), UnaryFn::kSqrt), UnaryFn::kReciprocal);
}

Value clip(Call& call) {
  return make::map(call.input(0), UnaryFn::kClamp, call.op.real("min", -kInfinity),
                   call.op.real("max", kInfinity));
}

Value relu_n(Call& call) {
  return make::map(call.input(0), UnaryFn::kClamp, 0, call.op.real("n", 6));
}

Value leaky_relu(Call& call) {
  return make::map(call.input(0), UnaryFn::kLeakyRelu, call.op.real("alpha", 0.01F));
}

Value elu(Call& call) { return make::map(call.input(0), UnaryFn::kElu, call.op.real("alpha", 1)); }

Value selu(Call& call) {
  return make::map(call.input(0), UnaryFn::kElu, call.op.real("alpha", 1.6732632F)) *
         call.op.real("scale", 1.050701F);
}

Value gelu(Call& call) {
  return make::map(call.input(0), call.flag("fast_gelu") ? UnaryFn::kGeluTanh : UnaryFn::kGelu);
}

Value hard_sigmoid(Call& call) {
  return make::map(call.input(0), UnaryFn::kHardSigmoid, call.op.real("alpha", 0.2F),
                   call.op.real("beta", 0.5F));
}

Value softsign(Call& call) { return call.input(0) / (make::map(call.input(0), UnaryFn::kAbs) + 1); }

Value thresholded_relu(Call& call) {
  const Value x = call.input(0);
  const Value above =
      make::binary(BinaryFn::kLess, make::scalar_like(x, call.op.real("alpha", 1)), x);
  return make::select(above, x, make::scalar_like(x, 0));
}

// With broadcast = 1, the second operand lies along the first one's axes from `axis` on, and the
// result has the first one's shape. Otherwise the rule is NumPy's.
Value second_operand(const Call& call) {
  const Value a = call.input(0);
  const Value b = call.input(1);
  if (!call.flag("broadcast")) return b;
  Shape shape = b.shape();
  if (product(shape) == 1) return make::reshape(b, {});
  const int spare = a.rank() - b.rank();
  int64_t axis = call.op.integer("axis", -1);
  if (axis == -1) axis = spare;
  expect(axis >= 0 && axis <= spare, b.type(), " does not fit into ", a.type(), " at axis ", axis);
  shape.resize(static_cast<size_t>(a.rank() - axis), 1);
  for (int i = 0; i < b.rank(); ++i) {
    if (shape[i] != 1) call.fit(1, shape[i], a.size(axis + i), "values");
  }
  return make::reshape(b, shape);
}

BinaryFn binary_fn(const Call& call) { return static_cast<BinaryFn>(call.form.row->detail); }

Value binary(Call& call) {
  return make::binary(binary_fn(call), call.input(0), second_operand(call));
}

Value swapped(Call& call) {
  return make::binary(binary_fn(call), second_operand(call), call.input(0));
}

Value unequal(Call& call) { return make::map(binary(call), UnaryFn::kNot); }

Value power(Call& call) {
  if (call.inputs.size() > 1) return binary(call);
  expect(call.op.find("exponent") != nullptr, "it has no exponent");
  const Value x = call.input(0);
  return make::binary(BinaryFn::kPow, x, make::scalar_like(x, call.op.real("exponent", 1)));
}

Value fold(Call& call) {
  Value result = call.input(0);
  for (const Value next : std::span(call.inputs).subspan(1)) {
    result = make::binary(binary_fn(call), result, next);
  }
  return result;
}

Value mean(Call& call) { return fold(call) / static_cast<double>(call.inputs.size()); }

Value where(Call& call) {
  return make::select(make::cast(call.input(0), DType::kBool), call.input(1), call.input(2));
}

// One condition for each row.
Value conditional(Call& call) {
  return make::select(make::along_axis(call.input(0), 0, call.input(1, 1).rank()), call.input(1),
                      call.input(2));
}

constexpr Operator unary(const char* name, UnaryFn fn, uint16_t traits = kKeepsAxes) {
  return {name, function, 1, traits, "", static_cast<uint8_t>(fn)};
}

constexpr Operator pairwise(const char* name, BinaryFn fn, Value (*lowering)(Call&) = binary,
                            uint16_t traits = kKeepsAxes) {
  return {name, lowering, 2, traits, "axis broadcast", static_cast<uint8_t>(fn)};
}

constexpr Operator variadic(const char* name, BinaryFn fn, Value (*lowering)(Call&) = fold,
                            uint16_t traits = kKeepsAxes) {
  return {name, lowering, kAnyNumber, traits, "", static_cast<uint8_t>(fn)};
}

constexpr uint16_t kCopies = kKeepsAxes | kMoves;
constexpr uint16_t kShifts = kKeepsAxes | kArithmetic;

constexpr Operator kElementwiseOperators[] = {
    {"ATen", where, 3, 0, "operator=where"},
    unary("Abs", UnaryFn::kAbs),
    unary("Acos", UnaryFn::kAcos),
    pairwise("Add", BinaryFn::kAdd, binary, kShifts | kInt8 | kFusesRelu),
    {"Alias", same, 1, kCopies},
    pairwise("And", BinaryFn::kAnd, binary, kKeepsAxes | kLogical),
    unary("Asin", UnaryFn::kAsin),
    unary("Atan", UnaryFn::kAtan),
    {"Cast", cast, 1, kKeepsAxes, "from_type to"},
    unary("Ceil", UnaryFn::kCeil),
    {"Clip", clip, 1, kKeepsAxes, "max min"},
    {"Conditional", conditional, 3, kLogical},
    {"Copy", same, 1, kCopies},
    {"CopyCPUToGPU", same, 1, kCopies},
    {"CopyGPUToCPU", same, 1, kCopies},
    unary("Cos", UnaryFn::kCos),
    unary("Cosh", UnaryFn::kCosh),
    pairwise("Div", BinaryFn::kDiv, binary, kShifts),
    pairwise("EQ", BinaryFn::kEqual),
    {"Elu", elu, 1, kKeepsAxes, "alpha"},
    {"EnsureCPUOutput", same, 1, kCopies},
    unary("Erf", UnaryFn::kErf),
    unary("Exp", UnaryFn::kExp),
    unary("Floor", UnaryFn::kFloor),
    pairwise("GE", BinaryFn::kLessEqual, swapped),
    pairwise("GT", BinaryFn::kLess, swapped),
    {"Gelu", gelu, 1, kKeepsAxes, "fast_gelu"},
    {"HardSigmoid", hard_sigmoid, 1, kKeepsAxes, "alpha beta"},
    // The walk converts the inputs and the result of every Int8 operator.
    {"Int8Dequantize", same, 1, kKeepsAxes},
    {"Int8Quantize", same, 1, kKeepsAxes},
    unary("IsNaN", UnaryFn::kIsNan),
    pairwise("LE", BinaryFn::kLessEqual),
    pairwise("LT", BinaryFn::kLess),
    {"LeakyRelu", leaky_relu, 1, kKeepsAxes | kInt8, "alpha"},
    unary("Log", UnaryFn::kLog),
    variadic("Max", BinaryFn::kMax),
    variadic("Mean", BinaryFn::kAdd, mean),
    variadic("Min", BinaryFn::kMin),
    pairwise("Mul", BinaryFn::kMul, binary, kShifts),
    pairwise("NE", BinaryFn::kEqual, unequal),
    unary("Negative", UnaryFn::kNeg),
    unary("Not", UnaryFn::kNot, kKeepsAxes | kLogical),
    pairwise("Or", BinaryFn::kOr, binary, kKeepsAxes | kLogical),
    {"Pow", power, 2, kKeepsAxes, "axis broadcast exponent", static_cast<uint8_t>(BinaryFn::kPow)},
    unary("Reciprocal", UnaryFn::kReciprocal),
    {"Relu", relu, 1, kCopies | kInt8},
    {"ReluN", relu_n, 1, kKeepsAxes, "n"},
    {"Rsqrt", rsqrt, 1, kKeepsAxes},
    {"Scale", scale, 1, kCopies, "scale"},
    {"Selu", selu, 1, kKeepsAxes, "alpha scale"},
    unary("Sigmoid", UnaryFn::kSigmoid, kKeepsAxes | kInt8),
    unary("Sign", UnaryFn::kSign),
    unary("Sin", UnaryFn::kSin),
    unary("Sinh", UnaryFn::kSinh),
    unary("Softplus", UnaryFn::kSoftplus),
    {"Softsign", softsign, 1, kKeepsAxes},
    {"Sqr", square, 1, kKeepsAxes},
    unary("Sqrt", UnaryFn::kSqrt),
    {"StopGradient", stop_gradient, 1, kKeepsAxes},
    pairwise("Sub", BinaryFn::kSub, binary, kShifts),
    variadic("Sum", BinaryFn::kAdd, fold, kShifts | kInt8 | kFusesRelu),
    unary("Swish", UnaryFn::kSilu),
    unary("Tan", UnaryFn::kTan),
    unary("Tanh", UnaryFn::kTanh),
    {"ThresholdedRelu", thresholded_relu, 1, kKeepsAxes, "alpha"},
    {"Where", where, 3, kLogical},
    pairwise("Xor", BinaryFn::kXor, binary, kKeepsAxes | kLogical),
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace twite::caffe2
