#include "graph/graph.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "graph/pruning.h"

namespace twite {
namespace {

// Place i gets the node that was at sources[i]. Nodes are large, so each is moved only once.
void permute_nodes(std::vector<Node>& nodes, std::vector<int32_t> sources) {
  for (int32_t start = 0; start < std::ssize(sources); ++start) {
    if (sources[start] == start) continue;
    Node first = std::move(nodes[start]);
    int32_t place = start;
    while (sources[place] != start) {
      nodes[place] = std::move(nodes[sources[place]]);
      const int32_t next = sources[place];
      sources[place] = place;
      place = next;
    }
    nodes[place] = std::move(first);
    sources[place] = place;
  }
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

bool binds_symbols(const Node& node) {
  return node.as<op::Measure>() != nullptr || node.as<op::If>() != nullptr ||
         node.as<op::Loop>() != nullptr;
}

std::vector<ValueId> prune(Graph& graph, std::span<const int32_t> order) {
  std::vector<ValueId> renamed(graph.values.size(), kNoValue);
  const auto need = [&](ValueId id) { renamed[id] = 0; };
  const auto is_needed = [&](ValueId id) { return renamed[id] != kNoValue; };
  for (const Port& port : graph.inputs) need(port.value);
  for (const Port& port : graph.outputs) need(port.value);
  std::vector<uint8_t> kept(graph.nodes.size());
  for (size_t i = order.size(); i-- > 0;) {
    const Node& node = graph.nodes[order[i]];
    if (!binds_symbols(node) && std::ranges::none_of(node.outputs, is_needed)) continue;
    kept[order[i]] = 1;
    std::ranges::for_each(node.inputs, need);
    std::ranges::for_each(node.outputs, need);
  }

  ValueId values = 0;
  for (ValueId id = 0; id < std::ssize(renamed); ++id) {
    if (!is_needed(id)) continue;
    if (values != id) graph.values[values] = std::move(graph.values[id]);
    renamed[id] = values++;
  }
  graph.values.erase(graph.values.begin() + values, graph.values.end());
  for (Port& port : graph.inputs) port.value = renamed[port.value];
  for (Port& port : graph.outputs) port.value = renamed[port.value];

  std::vector<int32_t> sources;
  sources.reserve(kept.size());
  for (const int32_t index : order) {
    if (kept[index] == 0) continue;
    Node& node = graph.nodes[index];
    for (ValueId& id : node.inputs) id = renamed[id];
    for (ValueId& id : node.outputs) {
      id = renamed[id];
      graph.values[id].producer = static_cast<int32_t>(sources.size());
    }
    sources.push_back(index);
  }
  const auto nodes = std::ssize(sources);
  for (int32_t index = 0; index < std::ssize(kept); ++index) {
    if (kept[index] == 0) sources.push_back(index);
  }
  permute_nodes(graph.nodes, std::move(sources));
  graph.nodes.erase(graph.nodes.begin() + nodes, graph.nodes.end());
  return renamed;
}

void remove_dead_code(Graph& graph) {
  std::vector<int32_t> order(graph.nodes.size());
  std::iota(order.begin(), order.end(), 0);
  prune(graph, order);
}

}  // namespace twite
