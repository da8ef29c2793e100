// Composites, written in primitives.
#pragma once

#include "graph/builder.h"

namespace twite {

// Every operator from Softmax on in ops.h, but Resize: that has its own form in graph/resample.h,
// which every backend uses.
bool has_decomposition(const Op& op);

// Adds the primitives that compute `op`, and gives its results.
std::vector<Value> decompose(const Op& op, std::span<const Value> operands);

// Attention in pieces, with dropout on its weights.
Value attention_with_dropout(const op::Attention& op, std::span<const Value> operands,
                             const op::Dropout& dropout, Value key);

}  // namespace twite
