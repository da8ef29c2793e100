#include "train/lifting.h"

#include <algorithm>

namespace twite::train {
namespace {

ValueId new_input(Graph& graph, const std::string& name, Type type) {
  const auto id = static_cast<ValueId>(graph.values.size());
  graph.values.push_back({.type = std::move(type)});
  graph.inputs.push_back({name, id});
  return id;
}

bool is_named(const ValueInfo& value, const std::string& name) {
  return value.constant && value.name == name;
}

// The element type of the constant of that name, if the graph or one of its regions has it.
// NOLINTNEXTLINE(misc-no-recursion): regions nest no deeper than Builder::kMaxRegionDepth.
std::optional<DType> dtype_of_named(const Graph& graph, const std::string& name) {
  for (const ValueInfo& value : graph.values) {
    if (is_named(value, name)) return value.type.dtype;
  }
  for (const Node& node : graph.nodes) {
    if (node.as<op::If>() == nullptr && node.as<op::Loop>() == nullptr) continue;
    Op op = node.op;
    for (const std::shared_ptr<const Graph>* region : regions_of(op)) {
      if (const auto dtype = dtype_of_named(**region, name)) return dtype;
    }
  }
  return std::nullopt;
}

// A region takes it as its last input, for which its node gets a last operand.
// NOLINTNEXTLINE(misc-no-recursion): as above.
void lift_as_it_is(Graph& graph, const std::string& name, const Type& type) {
  const ValueId input = new_input(graph, name, type);
  const auto redirect = [&](ValueId& id) {
    if (is_named(graph[id], name)) id = input;
  };
  for (Port& port : graph.outputs) redirect(port.value);
  for (Node& node : graph.nodes) {
    std::ranges::for_each(node.inputs, redirect);
    const auto regions = regions_of(node.op);
    const auto has_it = [&](auto* region) { return dtype_of_named(**region, name).has_value(); };
    if (std::ranges::none_of(regions, has_it)) continue;
    node.inputs.push_back(input);
    for (std::shared_ptr<const Graph>* region : regions) {
      auto copy = std::make_shared<Graph>(**region);
      lift_as_it_is(*copy, name, type);
      *region = std::move(copy);
    }
  }
}

}  // namespace

void lift(Graph& graph, const std::string& name, const Type& type) {
  lift_as_it_is(graph, name, {dtype_of_named(graph, name).value_or(type.dtype), type.shape});
  retype_input(graph, graph.inputs.size() - 1, type.dtype);
}

void retype_input(Graph& graph, size_t place, DType dtype) {
  const ValueId old = graph.inputs[place].value;
  const Type type = graph.type(old);
  if (type.dtype == dtype) return;
  const auto input = static_cast<ValueId>(graph.values.size());
  graph.values.push_back({.type = {dtype, type.shape}});
  graph.inputs[place].value = input;
  for (ValueInfo& value : graph.values) {
    if (value.producer >= 0) ++value.producer;
  }
  graph.values[old].producer = 0;
  graph.values[old].name = graph.inputs[place].name;
  graph.nodes.insert(graph.nodes.begin(), {op::Cast{type.dtype}, {input}, {old}});
}

// NOLINTNEXTLINE(misc-no-recursion): as above.
void replace_constants(Graph& graph, const std::map<std::string, ConstantPtr>& constants) {
  for (ValueInfo& value : graph.values) {
    const auto found = value.constant ? constants.find(value.name) : constants.end();
    if (found != constants.end()) value.constant = found->second;
  }
  for (Node& node : graph.nodes) {
    for (std::shared_ptr<const Graph>* region : regions_of(node.op)) {
      auto copy = std::make_shared<Graph>(**region);
      replace_constants(*copy, constants);
      *region = std::move(copy);
    }
  }
}

const std::string& name_of(const Graph& graph, ValueId id) {
  const auto input = std::ranges::find(graph.inputs, id, &Port::value);
  return input == graph.inputs.end() ? graph[id].name : input->name;
}

}  // namespace twite::train
