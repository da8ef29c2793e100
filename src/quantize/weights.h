// A layer once more, with its weights as integers.
#pragma once

#include "passes/rewriter.h"
#include "quantize/layers.h"

namespace twite::quantize {

// `x_scale` is that of the first operand's grid, for Method::kStatic.
Value quantized_layer(const Rewriter& rewriter, const Node& node, Operands operands,
                      const Layer& layer, bool reduce_range, float x_scale);

}  // namespace twite::quantize
