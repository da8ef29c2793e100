// Convolutions whose weights change from run to run, where packing all of them first would not pay.
#pragma once

#include "backends/cpu/operators.h"

namespace twite::cpu {

// Null unless the node is such a convolution.
KernelPtr compile_unpacked(const op::Conv& op, const Request& request);
KernelPtr compile_unpacked(const op::ConvTranspose& op, const Request& request);

}  // namespace twite::cpu
