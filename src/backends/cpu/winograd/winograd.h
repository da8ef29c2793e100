// Convolution with a 3x3 window, stride 1 and constant weights, in a quarter of the
// multiplications. winograd/kernels.h has the method.
//
// Its rounding error is relative to the largest values in a patch, not to those in a window. A NaN
// or an infinity in the input gives NaN in the results whose windows cover it, and in no others.
#pragma once

#include "backends/cpu/operators.h"

namespace twite::cpu {

// Null for any other convolution, and for one that would not clearly be faster this way.
KernelPtr compile_winograd(const op::Conv& op, const Request& request);

}  // namespace twite::cpu
