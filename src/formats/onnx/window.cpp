// Pooling, over a sliding window or over a whole image.
#include "formats/lowering/formulas.h"
#include "formats/onnx/call.h"
#include "formats/onnx/sliding.h"

namespace twite::onnx {
namespace {

using Kind = op::Pool::Kind;

Value pool(const Call& call, Value x, Kind kind) {
  expect(call.has("kernel_shape"), "attribute kernel_shape is missing");
  const Window window = window_of(call, x, Dims(call.integers("kernel_shape")));
  return make::channels_first(call.builder().add(op::Pool{kind, window}, {make::channels_last(x)}));
}

// A row-major index among x's spatial axes, as a column-major one.
Value column_major(Value index, Value x) {
  Value result = make::scalar_like(index, 0);
  for (int axis = x.rank() - 1; axis >= 2; --axis) {
    const Value size = make::size(x.builder(), x.size(axis));
    result = result * size + make::binary(BinaryFn::kMod, index, size);
    index = index / size;
  }
  return result;
}

// The indices count through the whole input, across its batch and channels.
Value max_indices(const Call& call, Value x) {
  Builder& builder = call.builder();
  Value index = pool(call, x, Kind::kArgMax);
  if (call.flag("storage_order")) index = column_major(index, x);
  Shape planes = x.shape();
  const Value area = make::size(builder, product(std::span(planes).subspan(2)));
  std::fill(planes.begin() + 2, planes.end(), 1);
  return index + make::reshape(make::iota(builder, product(planes)) * area, planes);
}

Results max_pool(const Call& call) {
  const Value x = call.input(0, 3);
  return {pool(call, x, Kind::kMax), call.wants(1) ? max_indices(call, x) : Value()};
}

Results average_pool(const Call& call) {
  const Kind kind = call.flag("count_include_pad") ? Kind::kMeanWithPadding : Kind::kMean;
  return {pool(call, call.input(0, 3), kind)};
}

Results lp_pool(const Call& call) {
  const Value x = call.input(0, 3);
  const double p = norm_order(call);
  return {make::cast(norm_root(pool(call, norm_power(widened(x), p), Kind::kSum), p), x.dtype())};
}

template <Reduction How>
Results global_pool(const Call& call) {
  const Value x = call.input(0, 2);
  return {make::reduce(x, How, axes_from(2, x))};
}

Results global_lp_pool(const Call& call) {
  const Value x = call.input(0, 2);
  const double p = norm_order(call);
  const Value sum = make::reduce(norm_power(widened(x), p), Reduction::kSum, axes_from(2, x));
  return {make::cast(norm_root(sum, p), x.dtype())};
}

constexpr Operator kWindowOperators[] = {
    {"AveragePool", average_pool, 1,
     "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
    {"GlobalAveragePool", global_pool<Reduction::kMean>, 1},
    {"GlobalLpPool", global_lp_pool, 1, "p"},
    {"GlobalMaxPool", global_pool<Reduction::kMax>, 1},
    {"LpPool", lp_pool, 1, "auto_pad ceil_mode dilations kernel_shape p pads strides"},
    {"MaxPool", max_pool, 1,
     "auto_pad ceil_mode dilations kernel_shape pads storage_order=0|1 strides"},
};

}  // namespace

std::span<const Operator> window_operators() { return kWindowOperators; }

}  // namespace twite::onnx
