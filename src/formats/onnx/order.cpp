// The specification asks for nodes in topological order, but graph editors often break it.

#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "formats/onnx/proto.h"

namespace twite::onnx {
namespace {

constexpr size_t kNoNode = SIZE_MAX;
using Producers = std::unordered_map<std::string_view, size_t>;

void drop_weights_from_inputs(GraphProto& graph) {
  std::unordered_set<std::string_view> inputs;
  for (const ValueProto& input : graph.inputs) inputs.insert(input.name);
  std::unordered_set<std::string_view> weights;
  for (const TensorProto& tensor : graph.initializers) {
    if (inputs.contains(tensor.name)) weights.insert(tensor.name);
  }
  std::erase_if(graph.inputs,
                [&](const ValueProto& input) { return weights.contains(input.name); });
}

Producers find_producers(const GraphProto& graph) {
  Producers producers;
  producers.reserve(graph.inputs.size() + graph.initializers.size() + graph.nodes.size());
  const auto define = [&](const std::string& name, size_t node) {
    if (!name.empty() && !producers.emplace(name, node).second) {
      fail(Code::kInvalidModel, "the value ", quote(name), " is defined twice");
    }
  };
  for (const ValueProto& input : graph.inputs) define(input.name, kNoNode);
  for (const TensorProto& tensor : graph.initializers) define(tensor.name, kNoNode);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) define(name, i);
  }
  return producers;
}

// For each node, the nodes that it reads from. Fills in the graph's outer names.
std::vector<std::vector<size_t>> find_sources(GraphProto& graph) {
  const Producers producers = find_producers(graph);
  std::unordered_set<std::string_view> outer;
  const auto producer_of = [&](const std::string& name) {
    if (const auto found = producers.find(name); found != producers.end()) return found->second;
    if (!name.empty() && outer.insert(name).second) graph.outer_names.push_back(name);
    return kNoNode;
  };
  std::vector<std::vector<size_t>> sources;
  sources.reserve(graph.nodes.size());
  for (const NodeProto& node : graph.nodes) {
    std::vector<size_t>& list = sources.emplace_back();
    list.reserve(node.inputs.size());
    for (const std::string& name : node.inputs) list.push_back(producer_of(name));
    for (const Attribute& attribute : node.attributes) {
      if (!attribute.graph) continue;
      for (const std::string& name : attribute.graph->outer_names)
        list.push_back(producer_of(name));
    }
    std::erase(list, kNoNode);
  }
  for (const ValueProto& output : graph.outputs) producer_of(output.name);
  return sources;
}

}  // namespace

// A depth-first walk from each node in turn, which keeps an order that is already right.
void put_in_order(GraphProto& graph) {
  drop_weights_from_inputs(graph);
  std::vector<std::vector<size_t>> sources = find_sources(graph);
  bool in_order = true;
  for (size_t node = 0; node < sources.size(); ++node) {
    for (const size_t source : sources[node]) in_order = in_order && source < node;
  }
  if (in_order) return;
  enum class State : uint8_t { kNew, kOpen, kPlaced };
  std::vector<State> states(graph.nodes.size(), State::kNew);
  std::vector<NodeProto> ordered;
  ordered.reserve(graph.nodes.size());
  std::vector<size_t> stack;
  for (size_t root = 0; root < graph.nodes.size(); ++root) {
    if (states[root] == State::kNew) stack.push_back(root);
    while (!stack.empty()) {
      const size_t node = stack.back();
      states[node] = State::kOpen;
      if (sources[node].empty()) {
        states[node] = State::kPlaced;
        ordered.push_back(std::move(graph.nodes[node]));
        stack.pop_back();
        continue;
      }
      const size_t source = sources[node].back();
      sources[node].pop_back();
      if (states[source] == State::kOpen) {
        fail(Code::kInvalidModel, "node ", quote(graph.nodes[source].name),
             " depends on its own result");
      }
      if (states[source] == State::kNew) stack.push_back(source);
    }
  }
  graph.nodes = std::move(ordered);
}

}  // namespace twite::onnx
