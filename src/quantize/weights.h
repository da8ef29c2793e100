// A layer once more, with its weights as integers.
#pragma once

#include "passes/rewriter.h"
#include "quantize/layers.h"

namespace twite::quantize {

// What is known of a product's first operand, for Method::kStatic.
struct Factor {
  float scale = 1;
  std::span<const double> means;  // By channel. May be empty.
};

Value quantized_layer(const Rewriter& rewriter, const Node& node, Operands operands,
                      const Layer& layer, bool reduce_range, const Factor& factor);

}  // namespace twite::quantize
