// The weights that a layer starts with. They have the same bits on every platform, so no function
// of the C library takes part but the square root, which is exact.
#pragma once

#include "base/draws.h"
#include "graph/constant.h"

namespace twite::train {

// Within gain / sqrt(inputs) of 0. With a gain of 1, PyTorch starts a dense layer or a convolution
// so.
ConstantPtr uniform_weight(const Dims& shape, int64_t inputs, Draws draws, double gain = 1);

// Close to the standard normal distribution.
ConstantPtr normal_weight(const Dims& shape, Draws draws);

ConstantPtr filled_weight(const Dims& shape, float value);

}  // namespace twite::train
