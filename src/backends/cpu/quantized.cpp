#include "backends/cpu/quantized.h"

namespace twite::cpu {

bool takes_quantized(const Graph& graph, const Node& node) {
  const QuantizedNode quantized(graph, node);
  if (quantized.form == QuantizedNode::Form::kIntegerProduct) return takes_int8_product(quantized);
  return quantized.form == QuantizedNode::Form::kQuantizedWeights;
}

KernelPtr compile(const op::Quantized& /*op*/, const Request& request) {
  const QuantizedNode node(request.graph, request.node);
  if (node.form == QuantizedNode::Form::kQuantizedWeights) {
    return compile_narrow_weights(node, request);
  }
  if (node.form == QuantizedNode::Form::kIntegerProduct) return compile_int8_product(node, request);
  return nullptr;
}

KernelPtr compile(const op::Quantize& /*op*/, const Request& /*request*/) { return nullptr; }
KernelPtr compile(const op::Dequantize& /*op*/, const Request& /*request*/) { return nullptr; }

}  // namespace twite::cpu
