// Operators that only choose among their operand's elements, on plain int8 and uint8 tensors. Each
// gives null for any other node.
#pragma once

#include "backends/cpu/operators.h"

namespace twite::cpu {

KernelPtr compile_on_bytes(const op::Pool& op, const Request& request);
KernelPtr compile_on_bytes(const op::Reduce& op, const Request& request);
KernelPtr compile_on_bytes(const op::Resize& op, const Request& request);
KernelPtr compile_on_bytes(const op::ArgReduce& op, const Request& request);

}  // namespace twite::cpu
