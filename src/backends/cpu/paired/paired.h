// Products with constant weights in two thirds of the multiplications, for cores whose adders work
// beside their multipliers. paired/kernels.h has the method.
//
// Its rounding error is relative to the typical result of a pixel, not to each result's own terms,
// so it leaves weights that are sparse to the plain product. A NaN or an infinity among a pixel's
// inputs gives NaN in all its results.
#pragma once

#include "backends/cpu/operators.h"

namespace twite::cpu {

// Null for any other node, without AVX-512, and where pairs would not be faster even on such a
// core.
KernelPtr compile_paired(const Request& request);

}  // namespace twite::cpu
