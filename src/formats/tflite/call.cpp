#include "formats/tflite/call.h"

#include <cmath>
#include <limits>

namespace twite::tflite {
namespace {

template <class Conversion>
Value converted(const TensorInfo& tensor, const Coding& coding, Value x) {
  Builder& builder = x.builder();
  // The shape that a file declares for a result may have another rank than the result has.
  const auto operand = [&](const ConstantPtr& list) {
    const bool reshapes = list->count() == 1;
    return builder.add_constant(reshapes ? reshaped_constant(list, Dims::filled(x.rank(), 1))
                                         : list);
  };
  return in_context([&] { return str("tensor ", quote(tensor.name)); },
                    [&] {
                      return builder.add(Conversion{coding.axis, coding.block},
                                         {x, operand(coding.scale), operand(coding.zero_point)});
                    });
}

void refuse_zero_scale(const TensorInfo& tensor) {
  expect(!tensor.has_zero_scale, "tensor ", quote(tensor.name),
         ": its scale is 0, but must be positive and finite");
}

Value with_ranks(Value x, const TensorInfo& tensor, int least, int most) {
  expect(x.rank() >= least && x.rank() <= most, "tensor ", quote(tensor.name), " is ", x.type(),
         ", but must have ", x.rank() < least ? "at least " : "at most ",
         x.rank() < least ? least : most, " axes");
  return x;
}

}  // namespace

Value to_real(const TensorInfo& tensor, Value stored) {
  refuse_zero_scale(tensor);
  return tensor.coding ? converted<op::Dequantize>(tensor, *tensor.coding, stored) : stored;
}

Value to_stored(const TensorInfo& tensor, Value value) {
  if (!is_float(value.dtype())) return value;
  if (is_float(tensor.dtype)) return make::cast(value, tensor.dtype);
  refuse_zero_scale(tensor);
  if (!tensor.coding) {
    expect(!is_integer(tensor.dtype), "tensor ", quote(tensor.name), " is ", tensor.dtype,
           ", but has no scale");
    return value;
  }
  return converted<op::Quantize>(tensor, *tensor.coding, make::cast(value, DType::kF32));
}

Unary activation_of(int64_t function) {
  constexpr Unary kActivations[] = {{},
                                    {UnaryFn::kClamp, 0, std::numeric_limits<float>::infinity()},
                                    {UnaryFn::kClamp, -1, 1},
                                    {UnaryFn::kClamp, 0, 6},
                                    {UnaryFn::kTanh}};
  if (function < 0 || function >= std::ssize(kActivations)) {
    fail(Code::kUnsupported, "the fused activation ", function == 5 ? "SIGN_BIT" : str(function),
         " is not supported");
  }
  return kActivations[function];
}

Value activated(Value x, int64_t function) {
  const auto [fn, low, high] = activation_of(function);
  if (is_float(x.dtype()) || fn != UnaryFn::kClamp) return make::map(x, fn, low, high);
  x = make::binary(BinaryFn::kMax, x, make::scalar_like(x, is_signed(x.dtype()) ? low : 0));
  return std::isinf(high) ? x : make::binary(BinaryFn::kMin, x, make::scalar_like(x, high));
}

Call::Call(Walk& walk, Builder& builder, const Subgraph& graph, const NodeInfo& node,
           const Operator& row, std::vector<Value> inputs)
    : walk_(walk),
      builder_(builder),
      graph_(graph),
      node_(node),
      options_(node.options_tag == row.options_tag ? node.options : Table()),
      inputs_(std::move(inputs)) {}

const TensorInfo& Call::input_info(size_t index) const {
  expect(has_input(index), "its input ", index, " is missing");
  return graph_[node_.inputs[index]];
}

const TensorInfo& Call::output_info(size_t index) const {
  expect(index < output_count(), "its output ", index, " is missing");
  return graph_[node_.outputs[index]];
}

Value Call::raw(size_t index, int least_rank, int most_rank) const {
  const TensorInfo& tensor = input_info(index);
  return with_ranks(inputs_[index], tensor, least_rank, most_rank);
}

std::vector<Value> Call::raw_inputs(size_t first) const {
  std::vector<Value> all;
  for (size_t i = first; i < input_count(); ++i) all.push_back(raw(i));
  return all;
}

Value Call::input(size_t index, int least_rank, int most_rank) const {
  return to_real(input_info(index), raw(index, least_rank, most_rank));
}

Value Call::floats(size_t index, int least_rank, int most_rank) const {
  const Value x = input(index, least_rank, most_rank);
  expect(is_float(x.dtype()), "tensor ", quote(input_info(index).name), " is ", x.dtype(),
         ", but has no scale");
  return x;
}

Value Call::scalar_input(size_t index) const { return make::reshape(input(index), {}); }

Value Call::indices(size_t index) const {
  const Value x = raw(index);
  expect(is_integer(x.dtype()), "tensor ", quote(input_info(index).name), " must be integers, not ",
         x.dtype());
  return x.dtype() == DType::kI32 ? x : make::cast(x, DType::kI64);
}

Ints Call::known_ints(size_t index, const char* what) const {
  return builder_.evaluate(indices(index), what).to_ints();
}

int64_t Call::known_int(size_t index, const char* what) const {
  const Ints all = known_ints(index, what);
  expect(all.size() == 1, what, " must be one number, not ", all.size());
  return all[0];
}

Shape Call::sizes(size_t index, const char* what) const {
  if (!is_data(index)) return builder_.sizes_in(indices(index), what);
  return builder_.measure(indices(index), {-kMaxSymbolValue - 1, kMaxSymbolValue});
}

bool Call::is_data(size_t index) const {
  const Value value = raw(index);
  return builder_.depends_on_data(value) && !builder_.tracked(value);
}

void Call::assign(size_t index, Value value) const {
  const TensorInfo& tensor = input_info(index);
  Value* state = state_value(walk_, tensor);
  if (state == nullptr) {
    fail(Code::kInvalidModel, "tensor ", quote(tensor.name), " is not a variable");
  }
  *state = to_stored(tensor, value);
}

int64_t Call::integer(int field, int32_t fallback) const {
  return options_.scalar<int32_t>(field, fallback);
}

int64_t Call::choice(int field, int8_t fallback) const {
  return options_.scalar<int8_t>(field, fallback);
}

std::string Call::custom_options() const {
  return read_bytes(*walk_.model.source, node_.custom_options);
}

size_t Call::callee(size_t place) const {
  expect(options_ && place < node_.callees.size(), "its options name no subgraph");
  return node_.callees[place];
}

Value stored_zero(const Call& call) {
  const TensorInfo& tensor = call.output_info();
  const bool shifted = tensor.coding && !tensor.coding->zero_points.empty();
  return make::scalar(call.builder(), call.raw(0).dtype(),
                      shifted ? static_cast<double>(tensor.coding->zero_points[0]) : 0);
}

}  // namespace twite::tflite
