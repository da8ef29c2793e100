#include "formats/caffe2/call.h"

#include <limits>

namespace twite::caffe2 {

Value Call::input(size_t index, int least_rank) const {
  expect(index < inputs.size(), "it has ", inputs.size(), " inputs, which is too few");
  const Value x = inputs[index];
  expect(x.rank() >= least_rank, quote(op.inputs[index]), " is ", x.type(), ", but needs at least ",
         least_rank, " axes");
  return x;
}

int Call::axis(int rank, int64_t otherwise) const {
  return make::axis_in(op.integer("axis", otherwise), rank);
}

Shape Call::sizes(size_t index, std::string_view argument) const {
  if (index < inputs.size()) return builder.sizes_in(inputs[index], "a list of sizes");
  const std::vector<int64_t>& numbers = op.integers(argument);
  return {numbers.begin(), numbers.end()};
}

Value Call::image(size_t index) const {
  const Value x = input(index, 3);
  return op.is_nhwc() ? x : make::channels_last(x);
}

Value Call::in_order(Value image) const {
  return op.is_nhwc() ? image : make::channels_first(image);
}

void Call::fit(size_t index, const Size& size, const Size& wanted, const char* what) const {
  expect(prove_equal(size, wanted) != false, "the weight ", quote(op.inputs[index]), " is ",
         inputs[index].type(), ", which makes ", size, ' ', what, " where ", wanted,
         " are needed; if the input's shape is right, check that the two nets belong together");
  builder.require_equal(size, wanted, "the input does not fit the weights");
}

Value Call::by_channel(size_t index, const Size& channels) const {
  const Value list = input(index);
  const Size count = product(list.shape());
  fit(index, count, channels, "values");
  return make::reshape(list, {count});
}

std::vector<Value> lower(Builder& builder, const OpDef& op, const Form& form,
                         std::vector<Value> inputs) {
  Call call{builder, op, form, std::move(inputs)};
  const Value first = form.row->lower(call);
  call.later.insert(call.later.begin(), form.relu ? relu_of(first) : first);
  call.later.resize(op.outputs.size());
  return std::move(call.later);
}

Value relu_of(Value x) {
  return make::map(x, UnaryFn::kClamp, 0, std::numeric_limits<float>::infinity());
}

Value as_matrix(Value x, int axis) {
  const Shape shape = x.shape();
  const auto place = static_cast<size_t>(axis);
  return make::reshape(
      x, {product(std::span(shape).first(place)), product(std::span(shape).subspan(place))});
}

DType dtype_of(int64_t number) {
  using enum DType;
  constexpr DType kByNumber[] = {kUnknown, kF32, kI32, kU8,  kUnknown, kBool, kU8,
                                 kI8,      kU16, kI16, kI64, kUnknown, kF16,  kF64};
  if (number < 0 || number >= std::ssize(kByNumber) || kByNumber[number] == kUnknown) {
    fail(Code::kUnsupported, "the element type ", number, " is not supported");
  }
  return kByNumber[number];
}

}  // namespace twite::caffe2
