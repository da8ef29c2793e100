// Products with constant weights in 16-bit floats: bfloat16 on x86-64, and float16 on arm64.
//
// The weights are held in 16 bits. Tensors stay float32, and a block of the input is rounded just
// before it is multiplied. Bias, residual and activation are in float32.
//
//   bfloat16  has float32's range, and its sums are float32.
//   float16   adds up 64 products at a time, and those sums in float32. Where an input or such a
//             sum is beyond 65,504, the result is NaN, which no clamp can hide. Below 2^-14 they
//             lose digits, and are off by up to 2^-25.
#pragma once

#include "backends/cpu/operators.h"

namespace twite::cpu {

// The 16-bit precision that this processor has within the tier, or else kF32.
Precision half_precision(Isa isa);

// Null unless the context accepts that precision, and the node is a MatMul or a Conv that is faster
// in it, with weights that it can hold.
KernelPtr compile_half_product(const Request& request);

}  // namespace twite::cpu
