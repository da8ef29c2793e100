#include "formats/onnx/own_state.h"

#include <algorithm>

#include "formats/spec_notes.h"

namespace twite::onnx {

std::vector<OwnState> lift_states(ModelProto& model) {
  GraphProto& graph = model.graph;
  std::vector<OwnState> states;
  for (auto note = model.metadata.begin(); note != model.metadata.end();) {
    if (!note->first.starts_with(kStateNote)) {
      ++note;
      continue;
    }
    const std::string name = note->first.substr(kStateNote.size());
    const auto first = std::ranges::find(graph.initializers, name, &TensorProto::name);
    const auto others = graph.outputs.end() - std::ssize(states);
    const auto next =
        std::ranges::find(graph.outputs.begin(), others, note->second, &ValueProto::name);
    note = model.metadata.erase(note);
    if (first == graph.initializers.end() || !first->constant || next == others ||
        next->element_type != first->element_type) {
      continue;
    }
    states.push_back({OwnState::Kind::kBuffer, name, first->constant});
    std::vector<ValueProto::Axis> axes;
    for (const int64_t size : first->constant->shape()) axes.push_back({size});
    graph.inputs.push_back({name, nullptr, first->element_type, std::move(axes)});
    graph.initializers.erase(first);
    ValueProto output = std::move(*next);
    graph.outputs.erase(next);
    graph.outputs.push_back(std::move(output));
  }
  return states;
}

}  // namespace twite::onnx
