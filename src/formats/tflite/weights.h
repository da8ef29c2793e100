// The operands of products, in the forms that graph/quantized.h gathers into integer kernels.
#pragma once

#include "formats/lowering/quantization.h"
#include "formats/tflite/call.h"

namespace twite::tflite {

// Whether the node has a float input and quantized weights, which LiteRT calls hybrid.
bool is_dynamic_range(const Call& call, size_t input, size_t weights);

// An input that holds weights, as real numbers. `for_floats` says that the node computes in floats:
// old converters then declare as uint8 what is int8.
Value real_weights(const Call& call, size_t index, bool for_floats);

// The optional bias, as real numbers [channels]. Integers count in steps of the input's scale
// times the weights', whatever scale the file gives them, as they do in LiteRT.
Value real_bias(const Call& call, size_t index, size_t input, size_t weights);

}  // namespace twite::tflite
