#include "formats/tflite/resources.h"

#include <algorithm>
#include <map>

#include "formats/lowering/quantization.h"

namespace twite::tflite {
namespace {

bool is_builtin(const NodeInfo& node, std::string_view kind) {
  return !node.is_custom && node.kind == kind;
}

// What one subgraph does to the variables.
struct Accesses {
  std::vector<std::pair<size_t, ConstantPtr>> assigned;  // With the value, if it is a constant.
  bool assigns_arguments = false;  // Through handles that it was given, which may be any.
  bool only_assigns_constants = true;
};

class ResourceFinder {
 public:
  explicit ResourceFinder(const ModelInfo& model) : model_(model) {}

  Resources find() && {
    std::vector<Accesses> accesses;
    accesses.reserve(model_.subgraphs.size());
    for (const Subgraph& graph : model_.subgraphs) accesses.push_back(scan(graph));

    for (const auto& [subgraph, flag] : initializers_) {
      Accesses& initializer = accesses[subgraph];
      const int64_t has_run = initializer.only_assigns_constants ? 1 : 0;
      found_.all[flag].initial = constant_from(Tensor::from_ints(DType::kBool, {}, {&has_run, 1}));
      found_.all[flag].changes = has_run == 0;
      if (has_run == 0) continue;
      for (const auto& [index, value] : initializer.assigned) found_.all[index].initial = value;
      initializer.assigned.clear();
    }
    for (const Accesses& each : accesses) {
      for (const auto& assignment : each.assigned) found_.all[assignment.first].changes = true;
    }
    const bool all_change = std::ranges::any_of(accesses, &Accesses::assigns_arguments);
    for (const auto& [index, tensor] : types_) {
      Resource& variable = found_.all[index];
      variable.changes = variable.changes || all_change;
      if (!variable.initial) variable.initial = zeros_like(*tensor);
    }
    return std::move(found_);
  }

 private:
  Accesses scan(const Subgraph& graph) {
    Accesses accesses;
    std::map<int64_t, size_t> handles;
    std::map<int64_t, ConstantPtr> widened;
    for (const NodeInfo& node : graph.nodes) {
      const int64_t first = node.inputs.empty() ? kNoTensor : node.inputs[0];
      const bool has_output = node.outputs.size() == 1;
      const auto handle = handles.find(first);
      if (is_builtin(node, "VAR_HANDLE") && has_output) {
        handles[node.outputs[0]] = add_variable(node);
      } else if (is_builtin(node, "DEQUANTIZE") && has_output && first != kNoTensor &&
                 graph[first].constant && is_float(graph[first].dtype)) {
        widened[node.outputs[0]] = cast_constant(graph[first].constant, DType::kF32);
      } else if (is_builtin(node, "ASSIGN_VARIABLE") && handle != handles.end() &&
                 node.inputs.size() == 2 && node.inputs[1] != kNoTensor) {
        const TensorInfo& value = graph[node.inputs[1]];
        const ConstantPtr constant = value.constant ? value.constant : widened[node.inputs[1]];
        accesses.assigned.emplace_back(handle->second, constant);
        if (!constant) accesses.only_assigns_constants = false;
        types_.emplace(handle->second, &value);
      } else {
        accesses.only_assigns_constants = false;
        if (is_builtin(node, "ASSIGN_VARIABLE")) accesses.assigns_arguments = true;
        if (is_builtin(node, "CALL_ONCE") && !node.callees.empty()) add_initializer(node);
      }
    }
    return accesses;
  }

  size_t add_variable(const NodeInfo& node) {
    const std::string container = node.options.text(0);
    const std::string name = str(container, container.empty() ? "" : "/", node.options.text(1));
    const auto [entry, is_new] = variables_.emplace(name, found_.all.size());
    if (is_new) found_.all.push_back({name});
    return found_.of_node[&node] = entry->second;
  }

  void add_initializer(const NodeInfo& node) {
    const auto [entry, is_new] = initializers_.emplace(node.callees[0], found_.all.size());
    if (is_new) found_.all.push_back({str("subgraph_", node.callees[0], "_has_run")});
    found_.of_node[&node] = entry->second;
  }

  static ConstantPtr zeros_like(const TensorInfo& tensor) {
    if (tensor.dtype == DType::kUnknown) return nullptr;
    return lowering::filled_constant(tensor.dtype, 0, tensor.shape);
  }

  const ModelInfo& model_;
  Resources found_;
  std::map<std::string, size_t> variables_;
  std::map<size_t, size_t> initializers_;      // From a subgraph to its resource.
  std::map<size_t, const TensorInfo*> types_;  // The first value that each variable is assigned.
};

}  // namespace

Resources find_resources(const ModelInfo& model) { return ResourceFinder(model).find(); }

}  // namespace twite::tflite
