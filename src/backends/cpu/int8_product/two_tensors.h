// MatMul of bytes whose right operand is no weights, as in attention. Each panel is packed in the
// run, just before the tiles pass over it.
#pragma once

#include "backends/cpu/int8_product/table.h"
#include "backends/cpu/quantized.h"

namespace twite::cpu::int8_product {

KernelPtr compile_two_tensors(const Table& table, const QuantizedNode& node,
                              const Request& request);

}  // namespace twite::cpu::int8_product
