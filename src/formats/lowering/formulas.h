// Small pieces of arithmetic that several families of operators share.
#pragma once

#include "graph/make.h"

namespace twite::lowering {

// x in a type that can hold a formula's intermediate results: float32 for the 16-bit floats, whose
// squares overflow early, and float64 for integers.
Value widened(Value x);

// The two halves of a p-norm, which go before and after its sum: |x|^p, and x^(1/p). The
// gradient of a norm of zero is zero.
Value norm_power(Value x, double p);
Value norm_root(Value x, double p);

// x itself, with the gradient of `stand_in`, which broadcasts to it. Inference never computes that.
Value with_gradient_of(Value x, Value stand_in);

Value celu_of(Value x, float alpha);
Value mish_of(Value x);

struct Moments {
  Value mean;
  Value variance;
};

Moments moments_of(Value x, const Dims& axes);  // The axes stay.

// Each element's index along `axis`, shaped to broadcast against a tensor of `rank`.
Value positions(Builder& builder, const Size& count, int axis, int rank);

// Zeros below, or above, the diagonal that lies `limit` columns to the right of the main one.
Value triangle_of(Value x, Value limit, bool upper);

// The axes from `first` to the last one of x.
Dims axes_from(int first, Value x);

// A list with a value for each channel, shaped to broadcast over x [batch, channels, spatial...].
Value per_channel(Value list, Value x);
// The same as [channels]. One of that shape stays the value that it is.
Value list_by_channel(Value list, Value x);

// Which elements a dropout of x keeps, as bool. `key` may be absent.
Value dropout_mask(const op::Dropout& dropout, Value x, Value key);

}  // namespace twite::lowering
