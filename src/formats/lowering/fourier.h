// Fourier transforms, as products with tables of sines and cosines. A complex number is a last axis
// of 2.
#pragma once

#include "graph/builder.h"

namespace twite::lowering {

// The first `bins` sums of x [..., samples, 1 or 2] times exp(sign * 2 pi i * sample * bin /
// period), as [..., bins, 2]. The table folds to a constant when its sizes are constants.
Value fourier_sums(Value x, const Size& period, const Size& bins, double sign);

// From real x [..., length] to [..., length / 2 + 1, 2]. The length is a power of two, and the
// work grows with length^1.5.
Value real_spectrum(Value x, int64_t length);

}  // namespace twite::lowering
