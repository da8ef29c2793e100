#include "train/quantized_parts.h"

#include "base/error.h"
#include "passes/rewriter.h"

namespace twite::train {

std::vector<std::string> quantized_weights(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    if (node.as<op::Dequantize>() == nullptr) continue;
    ValueId id = node.inputs[0];
    for (const Node* maker = graph.producer(id);
         maker != nullptr && is_any_of<op::Reshape, op::Transpose>(maker->op);
         maker = graph.producer(id)) {
      id = maker->inputs[0];
    }
    if (graph[id].constant && !graph[id].name.empty()) names.push_back(graph[id].name);
  }
  return names;
}

void fail_quantized(const std::string& subject) {
  fail(Code::kUnsupported, subject, ", and only float weights can be trained\n  ",
       "put a new head on the model and train that alone, or train the float model and quantize ",
       "it again");
}

std::vector<const Node*> roundings_before(const Graph& graph, ValueId output) {
  std::vector<const Node*> roundings(graph.values.size());
  std::vector<bool> needed(graph.values.size());
  needed[output] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    // A fake quantization has a stand-in, which takes the gradient past the rounding.
    const size_t first = node->as<op::Detach>() != nullptr ? 1 : 0;
    for (const ValueId result : node->outputs) {
      const Node* rounding = node->as<op::Quantize>() != nullptr ? &*node : roundings[result];
      for (size_t i = first; needed[result] && i < node->inputs.size(); ++i) {
        needed[node->inputs[i]] = true;
        if (rounding != nullptr) roundings[node->inputs[i]] = rounding;
      }
    }
  }
  return roundings;
}

}  // namespace twite::train
