#include "formats/tensor_names.h"

#include <map>

#include "base/text.h"

namespace twite {

void name_results_after_nodes(Graph& graph) {
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const bool goes_on = i + 1 < graph.nodes.size() && graph.nodes[i + 1].origin == node.origin;
    if (goes_on || !node.origin || node.outputs.empty()) continue;
    graph.values[node.outputs[0]].name = node.origin->name;
  }
}

std::vector<std::string> result_names(const Graph& graph) {
  std::vector<std::string> names(graph.values.size());
  std::map<std::string, int> writes;
  for (size_t id = 0; id < names.size(); ++id) {
    if (graph.values[id].producer >= 0) names[id] = graph.values[id].name;
  }
  for (const Port& port : graph.outputs) {
    if (names[port.value] == port.name) names[port.value].clear();
    writes[port.name] = 1;
  }
  for (const std::string& name : names) ++writes[name];
  std::map<std::string, int> seen;
  for (std::string& name : names) {
    if (name.empty()) continue;
    if (const int number = ++seen[name]; number < writes[name]) name += str('#', number);
  }
  return names;
}

}  // namespace twite
