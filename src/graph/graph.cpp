#include "graph/graph.h"

#include <algorithm>

#include "base/text.h"

namespace twite {
namespace {

bool binds_symbols(const Node& node) {
  return node.as<op::Measure>() != nullptr || node.as<op::If>() != nullptr ||
         node.as<op::Loop>() != nullptr;
}

}  // namespace

void append(std::string& out, const Type& type) { out += str(type.dtype, ' ', list(type.shape)); }

std::string describe(const OriginPtr& origin) {
  if (!origin) return "a node";
  if (origin->name.empty()) return str("an unnamed ", printable(origin->kind), " node");
  return str("node ", quote(origin->name), " (", printable(origin->kind), ')');
}

bool Check::holds(std::span<const int64_t> symbols) const {
  const int64_t a = left.evaluate(symbols);
  const int64_t b = right.evaluate(symbols);
  return a == b || (kind == Kind::kAtMost && a < b) || (kind == Kind::kEqualOrOne && a == 1);
}

std::string Check::explain(std::span<const int64_t> symbols) const {
  if (!shows_sizes) return str(describe(origin), ": ", what);
  return str(describe(origin), ": ", what, " (", left.evaluate(symbols), " against ",
             right.evaluate(symbols), ')');
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (ValueId id : node.inputs) ++uses[id];
  }
  for (const Port& port : graph.outputs) ++uses[port.value];
  return uses;
}

void remove_dead_code(Graph& graph) {
  std::vector<bool> live(graph.values.size());
  for (const Port& port : graph.inputs) live[port.value] = true;
  for (const Port& port : graph.outputs) live[port.value] = true;
  std::vector<bool> kept(graph.nodes.size());
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    kept[i] = binds_symbols(node) || std::any_of(node.outputs.begin(), node.outputs.end(),
                                                 [&](ValueId id) -> bool { return live[id]; });
    if (!kept[i]) continue;
    for (ValueId id : node.inputs) live[id] = true;
    for (ValueId id : node.outputs) live[id] = true;
  }

  const auto all = [](const std::vector<bool>& flags) {
    return std::find(flags.begin(), flags.end(), false) == flags.end();
  };
  if (all(live) && all(kept)) return;

  std::vector<ValueId> renamed(graph.values.size(), kNoValue);
  std::vector<ValueInfo> values;
  values.reserve(graph.values.size());
  for (size_t id = 0; id < graph.values.size(); ++id) {
    if (!live[id]) continue;
    renamed[id] = static_cast<ValueId>(values.size());
    values.push_back(std::move(graph.values[id]));
  }
  std::vector<Node> nodes;
  nodes.reserve(static_cast<size_t>(std::count(kept.begin(), kept.end(), true)));
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (!kept[i]) continue;
    Node& node = nodes.emplace_back(std::move(graph.nodes[i]));
    for (ValueId& id : node.inputs) id = renamed[id];
    for (ValueId& id : node.outputs) {
      id = renamed[id];
      values[id].producer = static_cast<int32_t>(nodes.size() - 1);
    }
  }
  for (Port& port : graph.inputs) port.value = renamed[port.value];
  for (Port& port : graph.outputs) port.value = renamed[port.value];
  graph.values = std::move(values);
  graph.nodes = std::move(nodes);
}

}  // namespace twite
