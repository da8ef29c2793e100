// Convolutions along three axes.
#include "formats/tflite/call.h"
#include "formats/tflite/window.h"

namespace twite::tflite {
namespace {

// Input 1 holds the weights, [depth, height, width, channels, channels]. `padded` is the shape of
// the tensor to which the padding belongs.
Window volume_window(const Call& call, const Shape& padded) {
  const int64_t padding = call.choice(0);
  expect(padding == 0 || padding == 1, "its padding is ", padding, ", neither SAME nor VALID");
  Window window{{},
                {call.integer(1), call.integer(3), call.integer(2)},
                {call.integer(5, 1), call.integer(7, 1), call.integer(6, 1)},
                Shape(3),
                Shape(3)};
  for (int axis = 0; axis < 3; ++axis) {
    const Size size = call.raw(1, 5, 5).size(axis);
    window.kernel.push_back(call.builder().constant_size(size, "the kernel's size"));
    expect(window.stride[axis] >= 1, "a stride is below 1");
    if (padding == 0) pad_to_same(window, axis, padded[axis + 1]);
  }
  return window;
}

template <class Convolution>
Results convolve_volume(const Call& call, const Window& window, size_t input, size_t bias) {
  std::vector<Value> operands{call.floats(input, 5, 5),
                              make::transpose(call.floats(1), {4, 3, 0, 1, 2})};
  if (call.has_input(bias)) operands.push_back(call.floats(bias, 1, 1));
  const Convolution op{window, 1, {.bias = call.has_input(bias)}};
  return {activated(call.builder().add(op, operands), call.choice(4))};
}

Results conv_3d(const Call& call) {
  return convolve_volume<op::Conv>(call, volume_window(call, call.raw(0, 5, 5).shape()), 0, 2);
}

// (the result's shape, weights, x, bias)
Results conv_3d_transpose(const Call& call) {
  const Shape wanted = call.sizes(0, "the result's shape");
  expect(wanted.size() == 5, "the result's shape is ", list(wanted), ", but must have 5 sizes");
  Window window = volume_window(call, wanted);
  for (int axis = 0; axis < 3; ++axis) {
    const Size full = (call.raw(2, 5, 5).size(axis + 1) - 1) * window.stride[axis] +
                      Size(window.kernel[axis] - 1) * window.dilation[axis] + 1;
    window.pad_end[axis] = full - window.pad_begin[axis] - wanted[axis + 1];
  }
  return convolve_volume<op::ConvTranspose>(call, window, 2, 3);
}

constexpr Operator kVolumeOperators[] = {
    {"CONV_3D", conv_3d, 3, 106, 8},
    {"CONV_3D_TRANSPOSE", conv_3d_transpose, 4, 106, 8},
};

}  // namespace

std::span<const Operator> volume_operators() { return kVolumeOperators; }

}  // namespace twite::tflite
