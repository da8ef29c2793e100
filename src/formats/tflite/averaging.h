// Operators whose results are averages of their input's elements: pooling and bilinear resizing.
#pragma once

#include "formats/tflite/call.h"

namespace twite::tflite {

// `average` of the first input, and then a fused activation.
//
// Of bytes on one grid, LiteRT rounds an average that lies half way between two integers away from
// 0. Such ties are common, so rounding them to even would shift a model's results.
Value averaged(const Call& call, const Op& average, int64_t activation = 0);

}  // namespace twite::tflite
