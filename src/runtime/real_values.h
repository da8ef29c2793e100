// Between a quantized input or output and the real numbers that it stands for.
#pragma once

#include <span>

#include "formats/model_file.h"
#include "runtime/tensor_view.h"

namespace twite {

// A Quantization in someone else's memory. With no scales, each number stands for itself.
struct QuantizationView {
  std::span<const float> scales;
  std::span<const int32_t> zero_points;
  int axis = 0;
};

// Writes floats of any type as op::Quantize would, to a tensor of their shape. Fails with
// kInvalidInput for a NaN, and if the scales do not fit the shape.
void quantize_tensor(const TensorView& reals, const Quantization& how, const TensorView& integers);

// Writes one float for each element, which may be of any type.
void read_real_values(const TensorView& tensor, const QuantizationView& how, float* reals);

}  // namespace twite
