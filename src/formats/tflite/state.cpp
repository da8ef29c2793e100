#include "formats/tflite/state.h"

#include <algorithm>
#include <set>

#include "formats/lowering/quantization.h"
#include "formats/lowering/random.h"
#include "formats/tflite/operators.h"

namespace twite::tflite {
namespace {

// LiteRT starts an int8 variable at its zero point, and any other at 0.
ConstantPtr initial_value(const TensorInfo& tensor) {
  if (tensor.constant) return tensor.constant;
  const bool shifted = tensor.dtype == DType::kI8 && tensor.coding && tensor.coding->block == 1;
  const int64_t zero =
      shifted && !tensor.coding->zero_points.empty() ? tensor.coding->zero_points[0] : 0;
  return lowering::filled_constant(tensor.dtype, zero, tensor.shape);
}

}  // namespace

std::vector<StateInfo> find_states(const ModelInfo& model, const Resources& resources,
                                   std::span<const size_t> subgraphs) {
  std::vector<StateInfo> states;
  std::set<std::string> names;
  const auto add = [&](StateInfo state) {
    while (!names.insert(state.own.name).second) state.own.name += str('#', states.size());
    states.push_back(std::move(state));
  };
  std::set<size_t> used;
  bool draws = false;
  for (const size_t index : subgraphs) {
    for (const TensorInfo& tensor : model.subgraphs[index].tensors) {
      if (!tensor.is_variable || tensor.dtype == DType::kUnknown) continue;
      add({{OwnState::Kind::kBuffer, tensor.name, initial_value(tensor)}, &tensor});
    }
    for (const NodeInfo& node : model.subgraphs[index].nodes) {
      const auto found = resources.of_node.find(&node);
      if (found != resources.of_node.end()) used.insert(found->second);
      const auto is_it = [&](const Operator& row) { return node.kind == row.name; };
      draws = draws || std::ranges::any_of(chance_operators(), is_it);
    }
  }
  for (const size_t index : used) {
    const Resource& resource = resources.all[index];
    if (!resource.changes || !resource.initial) continue;
    add({{OwnState::Kind::kBuffer, resource.name, resource.initial}, nullptr, index});
  }
  if (draws) add({{OwnState::Kind::kRandom, lowering::kRandomStreamName}});
  return states;
}

}  // namespace twite::tflite
