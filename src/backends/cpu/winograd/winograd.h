// Convolution with stride 1, or its transpose, in a half to a sixth of the multiplications. The
// window is 3x3, 5x5, or one row or column of 3, 5 or 7. winograd/kernels.h has the method.
//
// Its rounding error is relative to the largest values in a patch, not to those in a window. A NaN
// or an infinity in the input gives NaN in the results whose windows cover it, and in no others,
// except that neighbouring groups count as one until they fill a vector.
#pragma once

#include "backends/cpu/operators.h"

namespace twite::cpu {

// Null for any other node, and for one that would not clearly be faster this way.
KernelPtr compile_winograd(const Request& request);

}  // namespace twite::cpu
