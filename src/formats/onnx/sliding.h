// The attributes that place the window of a convolution or a pooling.
#pragma once

#include "formats/onnx/call.h"

namespace twite::onnx {

// The spatial sizes of a convolution's weights, which must agree with kernel_shape.
Dims kernel_of(const Call& call, Value weights);

// The window of this kernel over x [batch, channels, spatial...], by auto_pad, ceil_mode,
// dilations, pads and strides.
Window window_of(const Call& call, Value x, const Dims& kernel);

// The same for ConvTranspose, which has output_padding and output_shape too.
Window transposed_window_of(const Call& call, Value x, const Dims& kernel);

}  // namespace twite::onnx
