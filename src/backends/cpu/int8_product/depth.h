// How many terms a sum of an integer product has, and how many fit its 32 bits.
#pragma once

#include "graph/quantized.h"

namespace twite::cpu::int8_product {

Size depth_of(const Graph& graph, const QuantizedNode& node);

// Whatever the bytes are. There is no limit for a result in int32, which is meant to wrap around.
int64_t most_depth(const Graph& graph, const QuantizedNode& node);

}  // namespace twite::cpu::int8_product
