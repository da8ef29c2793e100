#include "passes/taps.h"

#include <algorithm>

namespace twite {
namespace {

std::vector<bool> needed_for_outputs(const Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const Port& port : graph.outputs) needed[port.value] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId id) -> bool { return needed[id]; })) {
      continue;
    }
    for (const ValueId id : node->inputs) needed[id] = true;
  }
  return needed;
}

// Moves the tap to the operand of its value's node, if that node is only a view of it.
void step_back(Tap& tap, const Graph& graph) {
  const Node* node = graph.producer(std::exchange(tap.value, kNoValue));
  if (node == nullptr ||
      !is_any_of<op::Transpose, op::Reshape, op::Cast, op::Dequantize>(node->op)) {
    return;
  }
  Tap::View view{node->op};
  for (const ValueId id : std::span(node->inputs).subspan(1)) {
    if (!view.constants.emplace_back(graph[id].constant)) return;
  }
  tap.views.push_back(std::move(view));
  tap.value = node->inputs[0];
}

}  // namespace

Graph rewrite_with_taps(const Graph& graph, const Rule& rule, const PassOptions& options) {
  Builder builder(options.evaluator);
  Rewriter rewriter(graph, builder, options);
  const std::vector<Value> outputs = rewriter.copy_all(rule);
  for (size_t i = 0; i < outputs.size(); ++i) builder.add_output(graph.outputs[i].name, outputs[i]);

  // Values get new numbers as dead code goes. For that long, the taps are outputs.
  const std::vector<bool> needed = needed_for_outputs(builder.graph());
  for (Tap& tap : *options.taps) {
    if (tap.value != kNoValue) tap.value = rewriter.mapped(tap.value).id();
    while (tap.value != kNoValue && !needed[tap.value]) step_back(tap, builder.graph());
    if (tap.value != kNoValue) builder.add_output({}, builder.value(tap.value));
  }
  Graph result = builder.finish();
  size_t place = outputs.size();
  for (Tap& tap : *options.taps) {
    if (tap.value != kNoValue) tap.value = result.outputs[place++].value;
  }
  result.outputs.resize(outputs.size());
  return result;
}

Graph with_tapped_outputs(Graph graph, std::span<const Tap> taps, size_t place,
                          const PassOptions& options) {
  const size_t own = graph.outputs.size();
  for (const Tap& tap : taps) {
    if (tap.value != kNoValue) graph.outputs.push_back({{}, tap.value});
  }
  Builder builder(options.evaluator);
  const auto keep = [](Rewriter&, const Node&, Operands) { return Value(); };
  const std::vector<Value> outputs = rewrite_into(builder, graph, keep, options);
  builder.set_origin(nullptr);
  for (size_t i = 0; i < place; ++i) builder.add_output(graph.outputs[i].name, outputs[i]);
  size_t next = own;
  for (const Tap& tap : taps) {
    if (tap.value == kNoValue) continue;
    Value value = outputs[next++];
    for (auto view = tap.views.rbegin(); view != tap.views.rend(); ++view) {
      std::vector<Value> operands{value};
      for (const ConstantPtr& each : view->constants) {
        operands.push_back(builder.add_constant(each));
      }
      value = builder.add(view->op, operands);
    }
    builder.add_output({}, value);
  }
  for (size_t i = place; i < own; ++i) builder.add_output(graph.outputs[i].name, outputs[i]);
  return builder.finish();
}

}  // namespace twite
