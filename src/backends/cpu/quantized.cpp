#include "backends/cpu/quantized.h"
#include "backends/cpu/scalar_fallback.h"

namespace twite::cpu {

bool takes_quantized(const Graph& graph, const Node& node) {
  if (outgrows_tables(graph, node)) return false;
  const QuantizedNode quantized(graph, node);
  if (quantized.form == QuantizedNode::Form::kLayer) return takes_int8_layer(graph, quantized);
  return quantized.form == QuantizedNode::Form::kQuantizedWeights ||
         takes_int8_product(graph, quantized);
}

KernelPtr compile(const op::Quantized& /*op*/, const Request& request) {
  const QuantizedNode node(request.graph, request.node);
  if (node.form == QuantizedNode::Form::kQuantizedWeights) {
    return compile_narrow_weights(node, request);
  }
  if (node.form == QuantizedNode::Form::kLayer) return compile_int8_layer(node, request);
  KernelPtr depthwise = compile_int8_depthwise(node, request);
  return depthwise ? std::move(depthwise) : compile_int8_product(node, request);
}

}  // namespace twite::cpu
