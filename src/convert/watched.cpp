#include "convert/watched.h"

#include <algorithm>

#include "formats/tensor_names.h"
#include "passes/taps.h"

namespace twite::conversion {
namespace {

std::optional<double> lone_number(const Graph& graph, ValueId id) {
  while (const Node* node = graph.producer(id)) {
    if (!is_any_of<op::Reshape, op::Broadcast, op::Cast>(node->op)) return std::nullopt;
    id = node->inputs[0];
  }
  const ConstantPtr& constant = graph[id].constant;
  if (!constant || constant->count() != 1) return std::nullopt;
  return constant->load().to_floats()[0];
}

bool keeps_grid(const Op& op) {
  const auto* pool = std::get_if<op::Pool>(&op);
  return is_any_of<op::Reshape, op::Transpose, op::Broadcast, op::Slice, op::Pad, op::Concat,
                   op::Gather>(op) ||
         (pool != nullptr && pool->kind == op::Pool::Kind::kMax);
}

// As pixels are made.
bool cuts_to_bytes(const Graph& graph, const Node& node) {
  const auto* cast = node.as<op::Cast>();
  return cast != nullptr && (cast->dtype == DType::kU8 || cast->dtype == DType::kI8) &&
         is_float(graph.type(node.inputs[0]).dtype);
}

// By value. A grid holds on either side of a Quantize or a Dequantize, and wherever that is moved.
std::vector<Steps> find_steps(const Graph& graph) {
  std::vector<Steps> steps(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (keeps_grid(node.op)) steps[node.outputs[0]] = steps[node.inputs[0]];
    if (cuts_to_bytes(graph, node)) steps[node.outputs[0]].step = 1;
    if (!is_any_of<op::Quantize, op::Dequantize>(node.op)) continue;
    const auto scale = lone_number(graph, node.inputs[1]);
    const auto zero = lone_number(graph, node.inputs[2]);
    if (!scale || !zero) continue;
    steps[node.outputs[0]] = {*scale, *zero};
    if (node.as<op::Dequantize>() != nullptr) steps[node.inputs[0]] = {*scale, *zero};
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!keeps_grid(node->op) || node->as<op::Concat>() || node->as<op::Pad>()) continue;
    if (Steps& before = steps[node->inputs[0]]; before.step == 0) before = steps[node->outputs[0]];
  }
  return steps;
}

// NOLINTNEXTLINE(misc-no-recursion): regions nest no deeper than Builder::kMaxRegionDepth.
std::vector<bool> find_coarse(const Graph& graph) {
  std::vector<bool> coarse(graph.values.size());
  for (const Node& node : graph.nodes) {
    bool rounded = node.as<op::Quantize>() != nullptr || cuts_to_bytes(graph, node);
    for (const ValueId id : node.inputs) rounded = rounded || coarse[id];
    Op op = node.op;
    for (const auto* region : regions_of(op)) {
      const std::vector<bool> inside = find_coarse(**region);
      for (const Port& port : (*region)->outputs) rounded = rounded || inside[port.value];
    }
    for (const ValueId id : node.outputs) {
      const DType dtype = graph.type(id).dtype;
      coarse[id] = rounded || (is_float(dtype) && dtype_bits(dtype) < 32);
    }
  }
  return coarse;
}

}  // namespace

std::vector<Watched> list_watched(const Graph& graph, const Description& description,
                                  bool outputs_only, std::vector<ValueId>& values) {
  const std::vector<std::string> names = result_names(graph);
  const std::vector<Steps> steps = find_steps(graph);
  const std::vector<bool> coarse = find_coarse(graph);
  std::vector<Watched> all;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    const auto watch = [&](const std::string& name, const std::string& alias, int output) {
      const Node* node = graph.producer(id);
      all.push_back({name, alias, node != nullptr && node->origin ? node->origin->kind : "", output,
                     coarse[id], steps[id]});
      values.push_back(id);
    };
    bool is_listed = outputs_only || names[id].empty();
    for (int i = 0; i < std::ssize(description.outputs); ++i) {
      const Spec& spec = description.outputs[i];
      if (graph.outputs[i].value != id) continue;
      watch(spec.name, spec.alias, i);
      is_listed = is_listed || names[id] == spec.alias;
      if (const auto& how = spec.quantization; how && how->scales.size() == 1) {
        all.back().steps = {how->scales[0], static_cast<double>(how->zero_points[0])};
      }
    }
    if (!is_listed) watch(names[id], {}, -1);
  }
  return all;
}

Graph optimize_watching(Graph graph, const Description& description, const ModelOptions& options,
                        const ImportOptions& import, std::span<const ValueId> values,
                        std::vector<Watched>& watched) {
  std::vector<Tap> taps(values.size());
  for (size_t i = 0; i < taps.size(); ++i) taps[i].value = values[i];
  const PassOptions passes{import.evaluator, options.disabled_optimizations, import.cancellation,
                           false, &taps};
  if (options.backend != BackendKind::kReference) graph = optimize(graph, passes);
  std::vector<Watched> kept;
  for (size_t i = 0; i < taps.size(); ++i) {
    ValueId& value = taps[i].value;
    // What was folded to a constant is not computed, and may be as large as a weight.
    if (value != kNoValue && graph[value].constant && watched[i].output < 0) value = kNoValue;
    if (value != kNoValue) kept.push_back(std::move(watched[i]));
  }
  watched = std::move(kept);
  return with_tapped_outputs(std::move(graph), taps, description.outputs.size(), passes);
}

}  // namespace twite::conversion
