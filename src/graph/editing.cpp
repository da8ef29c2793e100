// The Builder's part in changing a graph in place.
#include "graph/builder.h"
#include "graph/knowledge.h"
#include "graph/pruning.h"

namespace twite {

void Builder::make_room(size_t count) {
  const auto widen = [&](auto& items) {
    if (items.capacity() - items.size() < count) items.reserve(2 * items.size() + count);
  };
  widen(graph_.nodes);
  widen(graph_.values);
  pinned_ = true;
}

Value Builder::rewire(size_t node, std::span<const Value> operands) {
  Node& rewired = graph_.nodes[node];
  for (size_t i = 0; i < operands.size(); ++i) rewired.inputs[i] = operands[i].id();
  trace_results(rewired);
  return fold_sizes(rewired.op, operands, graph_.type(rewired.outputs[0])).value_or(Value());
}

void Builder::rearrange(std::span<const int32_t> order, std::span<const Value> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) graph_.outputs[i].value = outputs[i].id();
  const std::vector<ValueId> renamed = prune(graph_, order);
  for (ValueId id = 0; id < std::ssize(renamed); ++id) {
    const ValueId now = renamed[id];
    if (now != kNoValue && now != id) knowledge_[now] = std::move(knowledge_[id]);
  }
  knowledge_.resize(graph_.values.size());
  for (const Node& node : graph_.nodes) trace_results(node);
}

}  // namespace twite
