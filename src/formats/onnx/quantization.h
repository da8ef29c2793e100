// Reading a quantized tensor, its scale and its zero point from a node's inputs.
#pragma once

#include "formats/lowering/quantization.h"
#include "formats/onnx/call.h"

namespace twite::onnx {

// The places of three inputs. Without a zero point it is 0.
struct CodedInputs {
  size_t tensor;
  size_t scale;
  size_t zero_point;
};

// The operands of an op::Dequantize.
struct CodedValue {
  Value integers;
  Value scale;
  Value zero_point;

  Value real() const {
    return integers.builder().add(op::Dequantize{}, {integers, scale, zero_point});
  }
};

// The input at `index`, once it is checked as a scale.
Value scale_input(const Call& call, size_t index, Scales allowed);

// With a float32 scale. A list of scales or zero points runs along `axis`.
CodedValue coded_input(const Call& call, const CodedInputs& places, int64_t axis = -1);
// With a float64 scale of 1, in which sums of products are exact.
Value whole_steps_of(const Call& call, size_t tensor, size_t zero_point, int64_t axis);

// y on the grid of two inputs. It has the zero point's type, or without one `dtype`.
Value quantized_result(const Call& call, Value y, size_t scale, DType dtype);

// As DynamicQuantizeLinear defines it.
CodedValue dynamically_quantized(Value x);

}  // namespace twite::onnx
