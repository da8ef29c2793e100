// The largest or the least byte along the last axis, or its index: the best class of each of a
// quantized detector's boxes, or of a segmenter's pixels.
#pragma once

#include "backends/cpu/operators.h"

namespace twite::cpu {

// Each gives null for a node of another kind.
KernelPtr compile_byte_extremes(const op::Reduce& op, const Request& request);
KernelPtr compile_byte_extremes(const op::ArgReduce& op, const Request& request);

}  // namespace twite::cpu
