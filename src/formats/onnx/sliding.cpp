#include "formats/onnx/sliding.h"

#include <algorithm>

namespace twite::onnx {
namespace {

// kUpper and kLower say which end gets the larger half of an odd padding.
enum class AutoPad : uint8_t { kNone, kValid, kUpper, kLower };

AutoPad auto_pad_of(const Call& call) {
  using enum AutoPad;
  return call.choice<AutoPad>("auto_pad", {{"NOTSET", kNone},
                                           {"", kNone},
                                           {"VALID", kValid},
                                           {"SAME_UPPER", kUpper},
                                           {"SAME_LOWER", kLower}});
}

bool keeps_size(AutoPad mode) { return mode == AutoPad::kUpper || mode == AutoPad::kLower; }

Size first_half(const Size& total, AutoPad mode) {
  return mode == AutoPad::kUpper ? floor_div(total, 2) : ceil_div(total, 2);
}

Size reach(const Window& window, int axis) {
  return (Size(window.kernel[axis]) - 1) * window.dilation[axis] + 1;
}

// Some converters write the pads out beside auto_pad.
bool has_pads_twice(const Call& call) {
  const Ints pads = call.integers("pads");
  return auto_pad_of(call) != AutoPad::kNone && pads != Ints(pads.size());
}

// With the pads that are written out.
Window explicit_window(const Call& call, Value x, const Dims& kernel) {
  const int rank = kernel.size();
  expect(x.rank() == rank + 2, "the kernel ", kernel, " does not fit the input, ", x.type());
  const Ints pads = call.integers("pads", 2 * rank, 0);
  Window window{kernel,
                Dims(call.integers("strides", rank, 1)),
                Dims(call.integers("dilations", rank, 1)),
                {pads.begin(), pads.begin() + rank},
                {pads.begin() + rank, pads.end()}};
  for (int64_t stride : window.stride) expect(stride >= 1, "a stride is below 1");
  return window;
}

}  // namespace

Dims kernel_of(const Call& call, Value weights) {
  Dims kernel;
  for (int axis = 2; axis < weights.rank(); ++axis) {
    kernel.push_back(call.builder().constant_size(weights.size(axis), "the kernel's size"));
  }
  const Dims declared(call.integers("kernel_shape"));
  expect(declared.empty() || declared == kernel, "attribute kernel_shape is ", declared,
         ", but the weights are ", weights.type());
  return kernel;
}

Window window_of(const Call& call, Value x, const Dims& kernel) {
  Window window = explicit_window(call, x, kernel);
  const AutoPad mode = auto_pad_of(call);
  if (!keeps_size(mode)) {
    expect(!has_pads_twice(call), "it has both auto_pad and pads");
    window.ceil_mode = call.flag("ceil_mode");
    return window;
  }
  for (int i = 0; i < window.rank(); ++i) {
    const Size most = reach(window, i) - 1;
    const Size total = max(most - floor_mod(x.size(i + 2) - 1, window.stride[i]), 0);
    if (has_pads_twice(call)) {
      const char* const what = "it has both auto_pad and pads, and they differ";
      call.builder().require_equal(window.pad_begin[i], first_half(total, mode), what);
      call.builder().require_equal(window.pad_begin[i] + window.pad_end[i], total, what);
    }
    window.pad_begin[i] = first_half(total, mode);
    // No window reaches what `most` has beyond `total`, and a constant sum of the pads keeps the
    // result's size a simple expression.
    window.pad_end[i] = (total.is_constant() ? total : most) - window.pad_begin[i];
  }
  return window;
}

Window transposed_window_of(const Call& call, Value x, const Dims& kernel) {
  Window window = explicit_window(call, x, kernel);
  expect(!has_pads_twice(call), "it has both auto_pad and pads");
  const int rank = window.rank();
  const AutoPad mode = auto_pad_of(call);
  const Ints extra = call.integers("output_padding", rank, 0);
  Ints wanted = call.integers("output_shape");
  if (std::ssize(wanted) == rank + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  expect(wanted.empty() || std::ssize(wanted) == rank, "attribute output_shape does not fit ",
         x.type());
  for (int i = 0; i < rank; ++i) {
    expect(extra[i] >= 0, "attribute output_padding is negative");
    if (!wanted.empty() || keeps_size(mode)) {
      const Size size = x.size(i + 2);
      const Size full = (size - 1) * window.stride[i] + reach(window, i) + extra[i];
      const Size total = full - (wanted.empty() ? size * window.stride[i] : wanted[i]);
      window.pad_begin[i] = first_half(max(total, 0), mode);  // A result grows only at its end.
      window.pad_end[i] = total - window.pad_begin[i];
    }
    window.pad_end[i] = window.pad_end[i] - extra[i];
  }
  return window;
}

}  // namespace twite::onnx
