// Turns the prepared graph into the quantized one.
#pragma once

#include "quantize/calibration.h"

namespace twite::quantize {

// `activations` is null unless the mode is static. A product of Method::kDynamic keeps its float
// operand here, and is written with onnx_writer::GraphOptions::dynamic_products.
Graph convert(const Graph& graph, const Layers& layers, const Activations* activations,
              const Statistics& statistics, const PassOptions& passes);

}  // namespace twite::quantize
