// Operators that make a tensor from attributes and sizes.
#include "formats/lowering/formulas.h"
#include "formats/lowering/shapes.h"
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

Tensor listed_constant(const Call& call) {
  if (call.has("value_int"))
    return Tensor::from_ints(DType::kI64, {}, Ints{call.integer("value_int")});
  if (call.has("value_ints")) {
    const Ints values = call.integers("value_ints");
    return Tensor::from_ints(DType::kI64, {std::ssize(values)}, values);
  }
  if (call.has("value_float")) {
    const double value = call.real("value_float");
    return Tensor::from_floats(DType::kF32, {}, {&value, 1});
  }
  const std::vector<float> floats = call.reals("value_floats");
  const std::vector<double> values(floats.begin(), floats.end());
  return Tensor::from_floats(DType::kF32, {std::ssize(values)}, values);
}

Results constant(const Call& call) {
  expect(call.attribute_count() == 1, "it has ", call.attribute_count(), " values, but needs one");
  const char* name = call.has("value") ? "value" : "sparse_value";
  if (call.has(name)) return {call.scope().add_tensor(call.tensor(name))};
  return {make::constant(call.builder(), listed_constant(call))};
}

Results constant_of_shape(const Call& call) {
  Builder& builder = call.builder();
  const Value value = call.has("value") ? builder.add_constant(call.tensor("value"))
                                        : make::scalar(builder, DType::kF32, 0);
  expect(product(value.shape()) == 1, "attribute value is ", value.type(), ", not one number");
  return {make::broadcast(make::reshape(value, {}), call.sizes(0, "the shape"))};
}

// Retired. The shape is an attribute, the input's, or in the input.
Results constant_fill(const Call& call) {
  Shape shape = to_shape(Dims(call.integers("shape")));
  if (call.is_attribute("shape", 0)) {
    expect(!call.flag("input_as_shape"), "its input 0 is missing");
  } else {
    shape = call.flag("input_as_shape") ? call.sizes(0, "the shape") : call.input(0).shape();
  }
  for (int64_t size : call.integers("extra_shape")) shape.emplace_back(size);
  const Value value =
      make::scalar(call.builder(), call.dtype("dtype", DType::kF32), call.real("value", 0));
  return {make::broadcast(value, shape)};
}

Results range(const Call& call) {
  Builder& builder = call.builder();
  const DType dtype = call.input(0).dtype();
  const Value length =
      range_count(call.scalar_input(0), call.scalar_input(1), call.scalar_input(2));
  const Size count = builder.sizes_in(length, "the length of the range")[0];
  const auto number = [&](size_t index) {
    const Value value = call.scalar_input(index);
    if (!is_float(dtype)) return value;
    const bool doubles =
        dtype_bits(dtype) == 16 && call.dtype("stash_type", DType::kF32) == DType::kF64;
    return doubles ? make::cast(value, DType::kF64) : widened(value);
  };
  const Value start = number(0);
  const Value steps = make::cast(make::iota(builder, count), start.dtype());
  return {make::cast(steps * number(2) + start, dtype)};
}

Results eye_like(const Call& call) {
  Builder& builder = call.builder();
  const Value x = call.input(0, 2, 2);
  const Value rows = make::along_axis(make::iota(builder, x.size(0)), 0, 2);
  const Value diagonals = make::iota(builder, x.size(1)) - rows;
  const Value ones =
      make::binary(BinaryFn::kEqual, diagonals, make::size(builder, call.integer("k", 0)));
  return {make::cast(ones, call.dtype("dtype", x.dtype()))};
}

constexpr Operator kSourceOperators[] = {
    {"Constant", constant, 0, "value sparse_value value_float value_floats value_int value_ints"},
    {"ConstantFill", constant_fill, 1, "dtype=TYPE extra_shape input_as_shape shape value"},
    {"ConstantOfShape", constant_of_shape, 1, "value"},
    {"EyeLike", eye_like, 1, "dtype=TYPE k"},
    {"Range", range, 3, "stash_type=1|11"},
};

}  // namespace

std::span<const Operator> source_operators() { return kSourceOperators; }

}  // namespace twite::onnx
