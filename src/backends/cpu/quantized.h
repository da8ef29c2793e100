// The kernels for op::Quantized. Each family has a folder, with its own table for each tier.
#pragma once

#include "backends/cpu/operators.h"
#include "graph/quantized.h"

namespace twite::cpu {

// Integer products. The first gives null unless it is depthwise, and the second takes any.
KernelPtr compile_int8_depthwise(const QuantizedNode& node, const Request& request);
KernelPtr compile_int8_product(const QuantizedNode& node, const Request& request);
// All but those with absurd strides, and those whose sums could wrap around.
bool takes_int8_product(const Graph& graph, const QuantizedNode& node);

// Any product with quantized weights.
KernelPtr compile_narrow_weights(const QuantizedNode& node, const Request& request);

bool takes_int8_layer(const Graph& graph, const QuantizedNode& node);
KernelPtr compile_int8_layer(const QuantizedNode& node, const Request& request);

}  // namespace twite::cpu
