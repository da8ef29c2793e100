// Valid sizes that no network has, and on which a tuned kernel would spend all memory, or minutes
// between two looks for a cancellation. The reference backend's kernels take those: they make no
// tables, visit no padding, and poll as they go.
#pragma once

#include <functional>

#include "backends/cpu/operators.h"

namespace twite::cpu {

// Whether it is a product, quantized or not, for which compiling would make tables that no file
// bounds: its window has over a million taps, or its weights are empty and as large otherwise.
bool outgrows_tables(const Graph& graph, const Node& node);

// `tuned`, except at the sizes that are `unsuited`. It must hold no operand.
KernelPtr or_scalar(KernelPtr tuned, const Request& request,
                    std::function<bool(const BindContext&)> unsuited);

}  // namespace twite::cpu
