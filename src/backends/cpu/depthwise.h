// Convolution with one input and one output channel in each group.
#pragma once

#include "backends/cpu/operators.h"

namespace twite::cpu {

// Null unless the node is such a convolution.
KernelPtr compile_depthwise(const op::Conv& op, const Request& request);

}  // namespace twite::cpu
