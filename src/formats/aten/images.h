// Between PyTorch's images, [batch, channels, spatial...] with or without the batch, and ours.
#pragma once

#include "formats/aten/algebra.h"

namespace twite::aten {

// x as [batch, spatial..., channels].
inline Value images_of(Value x, int spatial) {
  expect(x.rank() == spatial + 1 || x.rank() == spatial + 2, "the input, ", x.type(),
         ", must have channels and ", spatial, " axes after them");
  return make::channels_last(make::with_rank(x, spatial + 2));
}

// And back, with a batch only if x has one.
inline Value laid_out_like(Value images, Value x) {
  const Value y = make::channels_first(images);
  return y.rank() > x.rank() ? make::squeeze(y, {0}) : y;
}

// The window of the arguments stride, padding and dilation. An empty stride is the kernel's size.
inline Window window_of(const Call& call, const Dims& kernel) {
  const int rank = kernel.size();
  Window window{kernel, call.integers("stride").empty() ? kernel : call.integers("stride", rank),
                call.has("dilation") ? call.integers("dilation", rank) : Dims::filled(rank, 1)};
  if (call["padding"].as<std::string>() == nullptr) {
    window.pad_begin = window.pad_end = to_shape(call.integers("padding", rank));
  } else {
    const bool same = call.choice<bool>("padding", {{"valid", false}, {"same", true}});
    for (int i = 0; i < rank; ++i) {
      const Size total = same ? (Size(kernel[i]) - 1) * window.dilation[i] : 0;
      window.pad_begin.push_back(floor_div(total, 2));
      window.pad_end.push_back(ceil_div(total, 2));
    }
  }
  window.ceil_mode = call.has("ceil_mode") && call.flag("ceil_mode");
  return window;
}

// A convolution's, whose kernel is that of its argument `weight`.
inline Window convolution_window(const Call& call) {
  const Value weights = call.tensor("weight", 3, 5);
  Dims kernel;
  for (int axis = 2; axis < weights.rank(); ++axis) {
    kernel.push_back(call.builder().constant_size(weights.size(axis), "the kernel's size"));
  }
  return window_of(call, kernel);
}

// The bins that an adaptive pooling makes of one axis. They may overlap, and differ in length.
struct Bins {
  Value places;  // [bins, longest]. A shorter bin repeats its last place.
  Value counts;  // [bins, longest], bool: false for those repeats.
};

inline Bins bins_of(Builder& builder, const Size& size, const Size& bins) {
  builder.require_at_most(1, bins, "the result has no elements");
  const Value bin = positions(builder, bins, 0, 2);
  const Value start = bin * like(size, bin) / like(bins, bin);
  const Value last = ((bin + 1) * like(size, bin) - 1) / like(bins, bin);
  const Value place = start + positions(builder, ceil_div(size, bins) + 1, 1, 2);
  return {smaller(place, last), at_most(place, last)};
}

}  // namespace twite::aten
