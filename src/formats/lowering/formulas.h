// Small pieces of arithmetic that several families of operators share.
#pragma once

#include "graph/make.h"

namespace twite::lowering {

// x in a type that can hold a formula's intermediate results: float32 for the 16-bit floats, whose
// squares overflow early, and float64 for integers.
Value widened(Value x);

// The two halves of a p-norm, which go before and after its sum: |x|^p, and x^(1/p).
Value norm_power(Value x, int64_t p);
Value norm_root(Value x, int64_t p);

Value celu_of(Value x, float alpha);
Value mish_of(Value x);

// The axes from `first` to the last one of x.
Dims axes_from(int first, Value x);

// A list with a value for each channel, shaped to broadcast over x [batch, channels, spatial...].
Value per_channel(Value list, Value x);

}  // namespace twite::lowering
