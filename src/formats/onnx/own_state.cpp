#include "formats/onnx/own_state.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "formats/spec_notes.h"

namespace twite::onnx {

std::vector<OwnState> lift_states(ModelProto& model) {
  GraphProto& graph = model.graph;
  std::vector<OwnState> states;
  const auto is_state = [](const auto& note) { return note.first.starts_with(kStateNote); };
  if (std::ranges::none_of(model.metadata, is_state)) return states;

  // Those that no state has taken yet. The keys are copies, since the lists change.
  std::unordered_map<std::string, const TensorProto*> weights;
  for (const TensorProto& tensor : graph.initializers) weights.emplace(tensor.name, &tensor);
  std::multimap<std::string, size_t> outputs;  // One value may be listed twice.
  for (size_t i = 0; i < graph.outputs.size(); ++i) outputs.emplace(graph.outputs[i].name, i);
  std::vector<bool> taken(graph.outputs.size());
  std::vector<ValueProto> nexts;
  for (const auto& note : model.metadata) {
    if (!is_state(note)) continue;
    const std::string name = note.first.substr(kStateNote.size());
    const auto first = weights.find(name);
    const auto next = outputs.lower_bound(note.second);
    if (first == weights.end() || next == outputs.end() || next->first != note.second) continue;
    const TensorProto& tensor = *first->second;
    const ValueProto& output = graph.outputs[next->second];
    if (!tensor.constant || output.element_type != tensor.element_type) continue;
    states.push_back({OwnState::Kind::kBuffer, name, tensor.constant});
    std::vector<ValueProto::Axis> axes;
    for (const int64_t size : tensor.constant->shape()) axes.push_back({size});
    graph.inputs.push_back({name, nullptr, tensor.element_type, std::move(axes)});
    nexts.push_back(output);
    taken[next->second] = true;
    weights.erase(first);
    outputs.erase(next);
  }

  std::erase_if(model.metadata, is_state);
  std::erase_if(graph.initializers,
                [&](const TensorProto& tensor) { return !weights.contains(tensor.name); });
  std::vector<ValueProto> all;
  for (size_t i = 0; i < taken.size(); ++i) {
    if (!taken[i]) all.push_back(std::move(graph.outputs[i]));
  }
  all.insert(all.end(), nexts.begin(), nexts.end());
  graph.outputs = std::move(all);
  return states;
}

}  // namespace twite::onnx
