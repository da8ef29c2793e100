#include "formats/caffe2/fills.h"

#include <algorithm>

#include "formats/caffe2/call.h"
#include "formats/lowering/quantization.h"
#include "formats/lowering/shapes.h"

namespace twite::caffe2 {
namespace {

Tensor tensor_of(const Argument& values, DType dtype, const Dims& shape) {
  if (values.floats.empty()) return Tensor::from_ints(dtype, shape, values.ints);
  const std::vector<double> floats(values.floats.begin(), values.floats.end());
  return Tensor::from_floats(dtype, shape, floats);
}

// ConstantFill's. Without the argument dtype, the kind of the value decides.
Tensor fill_value(const OpDef& op) {
  const Argument* value = op.find("value");
  const DType plain = value != nullptr && !value->ints.empty() ? DType::kI64 : DType::kF32;
  const DType dtype = op.find("dtype") == nullptr ? plain : dtype_of(op.integer("dtype"));
  if (op.real("value", 0) == 0) return lowering::filled_constant(dtype, 0, {})->load();
  return tensor_of(*value, dtype, {});
}

ConstantPtr repeated(const Tensor& value, const Dims& shape) {
  return is_float(value.dtype())
             ? lowering::filled_float_constant(value.dtype(), value.to_floats()[0], shape)
             : lowering::filled_constant(value.dtype(), value.to_ints()[0], shape);
}

Value fill(Call& call) {
  if (call.inputs.empty()) return call.builder.add_constant(fill_constant(call.op, call.form));
  Shape shape = call.flag("input_as_shape") ? call.sizes(0, "") : call.input(0).shape();
  for (const int64_t size : call.op.integers("extra_shape")) shape.emplace_back(size);
  return make::broadcast(make::constant(call.builder, fill_value(call.op)), shape);
}

// With one input that is the limit, and with more the start, the limit and the step.
Value range(Call& call) {
  const auto number = [&](size_t index) { return make::reshape(call.input(index), {}); };
  const size_t count = call.inputs.size();
  const Value limit = number(count > 1 ? 1 : 0);
  const Value start = count > 1 ? number(0) : make::scalar_like(limit, 0);
  const Value step = count > 2 ? number(2) : make::scalar_like(limit, 1);
  const Shape length =
      call.builder.sizes_in(lowering::range_count(start, limit, step), "the length of a range");
  return make::cast(make::iota(call.builder, length[0]), limit.dtype()) * step + start;
}

constexpr Operator given(const char* name, DType dtype) {
  return {name, fill, 0, kFill, "dtype shape values", static_cast<uint8_t>(dtype)};
}

constexpr Operator kFillOperators[] = {
    {"ConstantFill", fill, 1, kFill, "dtype extra_shape input_as_shape shape value"},
    given("GivenTensorBoolFill", DType::kBool),
    given("GivenTensorByteStringToUInt8Fill", DType::kU8),
    given("GivenTensorDoubleFill", DType::kF64),
    given("GivenTensorFill", DType::kF32),
    given("GivenTensorInt16Fill", DType::kI16),
    given("GivenTensorInt64Fill", DType::kI64),
    given("GivenTensorIntFill", DType::kI32),
    given("Int8GivenIntTensorFill", DType::kI32),
    given("Int8GivenTensorFill", DType::kU8),
    {"Range", range, 3},
};

}  // namespace

ConstantPtr fill_constant(const OpDef& op, const Form& form) {
  const Dims shape(op.integers("shape"));
  const int64_t count = element_count(shape);
  if (form.is("ConstantFill")) return repeated(fill_value(op), shape);

  const DType dtype = op.find("dtype") == nullptr ? static_cast<DType>(form.row->detail)
                                                  : dtype_of(op.integer("dtype"));
  const Argument* values = op.find("values");
  expect(values != nullptr, "argument values is missing");
  const int64_t length = values->stored ? values->stored->count()
                                        : std::ssize(values->floats) + std::ssize(values->ints);
  expect(length == count && (values->floats.empty() || values->ints.empty()), "it has ", length,
         " values for the shape ", shape);
  if (!values->stored) return constant_from(tensor_of(*values, dtype, shape));
  const ConstantPtr stored = reshaped_constant(values->stored, shape);
  return stored->dtype() == dtype ? stored : cast_constant(stored, dtype);
}

// The model zoo's are a ConstantFill of [1] with no value, and mobile_exporter's a zero of [1, 1].
bool is_stand_in(const OpDef& fill) {
  const Argument* values = fill.find("values");
  const Argument* shape = fill.find("shape");
  if (shape == nullptr || std::ranges::count(shape->ints, 1) != std::ssize(shape->ints))
    return false;
  if (fill.type == "ConstantFill") return shape->ints.size() == 1 && fill.find("value") == nullptr;
  return shape->ints.size() == 2 && values != nullptr && values->floats.size() == 1 &&
         values->floats[0] == 0;
}

std::span<const Operator> fill_operators() { return kFillOperators; }

}  // namespace twite::caffe2
