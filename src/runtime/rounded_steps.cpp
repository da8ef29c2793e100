#include "runtime/rounded_steps.h"

#include <algorithm>

#include "graph/quantized.h"

namespace twite {
namespace {

// A spectrogram's transforms and filters have fewer.
constexpr int64_t kMostSmallWeights = 1 << 15;

// Whether all tiers give the same for it anyway.
bool rounds_alike(const Graph& graph, const Node& node) {
  if (const auto* binary = node.as<op::Binary>())
    return binary->fn == BinaryFn::kAdd || binary->fn == BinaryFn::kSub ||
           binary->fn == BinaryFn::kMul;
  if (node.as<op::Quantized>() == nullptr) return node.as<op::Dequantize>() != nullptr;
  const QuantizedNode product(graph, node);
  return product.form != QuantizedNode::Form::kQuantizedWeights &&
         (product.activation.is_identity() || product.activation.fn == UnaryFn::kClamp);
}

// Whether it stands for a layer of 16-bit integers, which no kernel takes whole.
bool reads_16_bits(const Graph& graph, const Node& node) {
  const int producer = node.inputs.empty() ? -1 : graph[node.inputs[0]].producer;
  if (producer < 0) return false;
  const Node& source = graph.nodes[static_cast<size_t>(producer)];
  return source.as<op::Dequantize>() != nullptr &&
         dtype_bits(graph.type(source.inputs[0]).dtype) == 16;
}

bool is_large_float_layer(const Graph& graph, const Node& node) {
  if (reads_16_bits(graph, node)) return false;
  if (node.as<op::MatMul>() != nullptr) {
    return std::ranges::none_of(std::span(node.inputs).first(2), [&](ValueId id) {
      return graph[id].constant && graph[id].constant->count() <= kMostSmallWeights;
    });
  }
  return epilogue_of(node.op) != nullptr || node.as<op::Quantized>() != nullptr ||
         node.as<op::Attention>() != nullptr || node.as<op::If>() != nullptr ||
         node.as<op::Loop>() != nullptr;
}

}  // namespace

std::vector<bool> rounded_steps(const Graph& graph) {
  std::vector<bool> steps(graph.nodes.size());
  std::vector<bool> values(graph.values.size());
  for (size_t i = steps.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    if (node.as<op::Quantize>() != nullptr && graph[node.inputs[1]].constant) {
      values[node.inputs[0]] = true;
    }
    if (std::ranges::none_of(node.outputs, [&](ValueId id) -> bool { return values[id]; }))
      continue;
    steps[i] = !rounds_alike(graph, node);
    if (steps[i] && is_large_float_layer(graph, node)) return std::vector<bool>(steps.size());
    for (const ValueId id : node.inputs) {
      if (is_float(graph.type(id).dtype)) values[id] = true;
    }
  }
  return steps;
}

}  // namespace twite
