// Convolutions and pooling.
#include "formats/tflite/window.h"

#include <algorithm>

#include "formats/tflite/averaging.h"
#include "formats/tflite/weights.h"

namespace twite::tflite {
namespace {

bool pads_to_same(const Call& call) {
  const int64_t padding = call.choice(0);
  expect(padding == 0 || padding == 1, "its padding is ", padding, ", neither SAME nor VALID");
  return padding == 0;
}

// Every kind of options starts with the padding and the strides, and lists widths before heights.
Window unpadded_window(const Call& call, const Dims& kernel, int dilation_field) {
  Window window{kernel, {call.integer(2), call.integer(1)}, {1, 1}, Shape(2), Shape(2)};
  if (dilation_field > 0) {
    window.dilation = {call.integer(dilation_field + 1, 1), call.integer(dilation_field, 1)};
  }
  expect(window.stride[0] >= 1 && window.stride[1] >= 1, "a stride is below 1");
  return window;
}

Window window_over(const Call& call, Value x, const Dims& kernel, int dilation_field = 0) {
  Window window = unpadded_window(call, kernel, dilation_field);
  for (int axis = 0; axis < 2 && pads_to_same(call); ++axis) {
    pad_to_same(window, axis, x.size(axis + 1));
  }
  return window;
}

// ---- Convolutions

struct Filtering {
  std::vector<Value> operands;
  Dims kernel;
  Epilogue epilogue;
};

// The weights are input 1, and `order` puts their two axes of channels first.
Filtering filtering_of(const Call& call, size_t input, const Dims& order, bool symmetric = false) {
  Value x = call.floats(input, 4, 4);
  call.raw(1, 4, 4);
  const bool dynamic = is_dynamic_range(call, input, 1);
  const Value weights = make::transpose(real_weights(call, 1, dynamic), order);
  if (dynamic) x = dynamically_quantized(x, 1, symmetric);
  Filtering all{{x, make::cast(weights, x.dtype())}};
  for (const int axis : {2, 3}) {
    all.kernel.push_back(call.builder().constant_size(weights.size(axis), "the kernel's size"));
  }
  if (const Value bias = real_bias(call, input == 0 ? 2 : 3, input, 1)) {
    all.operands.push_back(make::cast(bias, x.dtype()));
    all.epilogue.bias = true;
  }
  return all;
}

int64_t channels_of(const Call& call, size_t input) {
  return call.builder().constant_size(call.raw(input, 4, 4).size(3), "the number of channels");
}

Results convolve(const Call& call, const Filtering& all, int64_t groups, int activation_field) {
  const Window window = window_over(call, all.operands[0], all.kernel, activation_field + 1);
  const Value y = call.builder().add(op::Conv{window, groups, all.epilogue}, all.operands);
  return {activated(y, call.choice(activation_field))};
}

// Weights [outputs, height, width, inputs / groups].
Results conv_2d(const Call& call) {
  const int64_t groups =
      std::max<int64_t>(channels_of(call, 0) / std::max<int64_t>(channels_of(call, 1), 1), 1);
  // LiteRT gives a float input a zero point only if the weights have scales that differ.
  const std::optional<Coding>& coding = call.input_info(1).coding;
  const bool symmetric =
      groups == 1 && coding &&
      std::ranges::adjacent_find(coding->scales, std::not_equal_to()) == coding->scales.end();
  return convolve(call, filtering_of(call, 0, {0, 3, 1, 2}, symmetric), groups, 3);
}

// Weights [1, height, width, outputs]. Their shape tells the depth multiplier, as in LiteRT: some
// converters get the option wrong.
Results depthwise_conv_2d(const Call& call) {
  return convolve(call, filtering_of(call, 0, {3, 0, 1, 2}), channels_of(call, 0), 4);
}

// (the result's shape, weights [outputs, height, width, inputs], x, bias). It is padded as the
// convolution from the result to x would be.
Results transpose_conv(const Call& call) {
  const Filtering all = filtering_of(call, 2, {3, 0, 1, 2});
  const Shape wanted = call.sizes(0, "the result's shape");
  expect(wanted.size() == 4, "the result's shape is ", list(wanted), ", but must have 4 sizes");
  Window window = unpadded_window(call, all.kernel, 0);
  for (int axis = 0; axis < 2; ++axis) {
    const Size& size = wanted[axis + 1];
    if (pads_to_same(call)) window.pad_begin[axis] = floor_div(same_padding(window, axis, size), 2);
    const Size full = (all.operands[0].size(axis + 1) - 1) * window.stride[axis] + all.kernel[axis];
    window.pad_end[axis] = full - window.pad_begin[axis] - size;
  }
  const Value y = call.builder().add(op::ConvTranspose{window, 1, all.epilogue}, all.operands);
  return {activated(y, call.choice(3))};
}

// ---- Pooling

op::Pool pool_of(const Call& call, op::Pool::Kind kind) {
  return {kind, window_over(call, call.raw(0, 4, 4), {call.integer(4), call.integer(3)})};
}

Results average_pool_2d(const Call& call) {
  return {averaged(call, pool_of(call, op::Pool::Kind::kMean), call.choice(5))};
}

Results max_pool_2d(const Call& call) {
  const Value y = call.builder().add(pool_of(call, op::Pool::Kind::kMax), {call.input(0)});
  return {activated(y, call.choice(5))};
}

Results l2_pool_2d(const Call& call) {
  const Value x = call.floats(0);
  const Value mean = call.builder().add(pool_of(call, op::Pool::Kind::kMean), {x * x});
  return {activated(make::map(mean, UnaryFn::kSqrt), call.choice(5))};
}

// quantized_bias_type is the width of LiteRT's accumulator, which does not change an exact sum.
constexpr Operator kWindowOperators[] = {
    {"AVERAGE_POOL_2D", average_pool_2d, 1, 5, 6},
    {"CONV_2D", conv_2d, 3, 1, 7},
    {"DEPTHWISE_CONV_2D", depthwise_conv_2d, 3, 2, 7},
    {"L2_POOL_2D", l2_pool_2d, 1, 5, 6},
    {"MAX_POOL_2D", max_pool_2d, 1, 5, 6},
    {"TRANSPOSE_CONV", transpose_conv, 4, 49, 5},
};

}  // namespace

Size same_padding(const Window& window, int axis, const Size& size) {
  const Size most = (Size(window.kernel[axis]) - 1) * window.dilation[axis];
  return max(most - floor_mod(size - 1, window.stride[axis]), 0);
}

void pad_to_same(Window& window, int axis, const Size& size) {
  Size total = same_padding(window, axis, size);
  window.pad_begin[axis] = floor_div(total, 2);
  // No window reaches the surplus, and a constant sum keeps the result's size simple.
  if (!total.is_constant()) total = same_padding(window, axis, 1);
  window.pad_end[axis] = total - window.pad_begin[axis];
}

std::span<const Operator> window_operators() { return kWindowOperators; }

}  // namespace twite::tflite
