// A graph as text.
#include "base/text.h"
#include "graph/graph.h"
#include "graph/visit.h"

namespace twite {
namespace {

std::string names(const std::vector<ValueId>& ids) {
  std::vector<std::string> parts;
  parts.reserve(ids.size());
  for (ValueId id : ids) parts.push_back(str('%', id));
  return join(parts, ", ");
}

std::string attributes(const Window& window) {
  return str(" kernel ", window.kernel, " stride ", window.stride, " dilation ", window.dilation,
             " pads ", list(window.pad_begin), list(window.pad_end));
}

std::string attributes(const Epilogue& epilogue) {
  const Unary& activation = epilogue.activation;
  return str(epilogue.bias ? " +bias" : "", epilogue.residual ? " +residual" : "",
             activation.is_identity() ? "" : str(" +", row_of(activation.fn).name));
}

// Those that the types do not show, and that a reader most often needs.
template <class T>
std::string main_attributes(const T& op) {
  std::string out;
  if constexpr (requires { op.axis; }) out += str(" axis ", op.axis);
  if constexpr (requires { Dims(op.axes); }) out += str(" axes ", op.axes);
  if constexpr (requires { op.order; }) out += str(' ', op.order);
  if constexpr (requires { op.elements; }) out += str(' ', list(op.elements));
  if constexpr (requires { op.start; }) out += str(" start ", list(op.start), " step ", op.step);
  if constexpr (requires { op.window; }) out += attributes(op.window);
  if constexpr (requires { op.groups; }) out += str(" groups ", op.groups);
  if constexpr (requires { op.epilogue; }) out += attributes(op.epilogue);
  if constexpr (std::is_same_v<T, op::Quantized>) {
    out += " quantized";
    out += visit_op([](const auto& inner) { return main_attributes(inner); }, op.inner);
  }
  if constexpr (std::is_same_v<T, op::Chain>) {
    for (const op::Chain::Link& link : op.links) {
      const auto* unary = std::get_if<Unary>(&link.fn);
      out += str(' ', unary ? row_of(unary->fn).name : row_of(std::get<BinaryFn>(link.fn)).name);
    }
  }
  return out;
}

void print(std::string& out, const Graph& graph, const std::string& indent) {
  for (const Port& port : graph.inputs) {
    out += str(indent, '%', port.value, " = input ", quote(port.name), " : ",
               graph.type(port.value), '\n');
  }
  for (size_t id = 0; id < graph.values.size(); ++id) {
    const ValueInfo& value = graph.values[id];
    if (!value.constant) continue;
    out += str(indent, '%', id, " = constant ", quote(value.name), " : ", value.type, '\n');
  }
  for (const Node& node : graph.nodes) {
    out += str(indent, names(node.outputs), node.outputs.empty() ? "" : " = ", op_name(node.op),
               '(', names(node.inputs), ')',
               visit_op([](const auto& op) { return main_attributes(op); }, node.op));
    for (ValueId id : node.outputs) out += str(" : ", graph.type(id));
    out += '\n';
    Op op = node.op;
    for (const auto* region : regions_of(op)) print(out, **region, indent + "  ");
  }
  for (const Port& port : graph.outputs) {
    out += str(indent, "output ", quote(port.name), " = %", port.value, '\n');
  }
}

}  // namespace

std::string to_text(const Graph& graph) {
  std::string out;
  print(out, graph, "");
  return out;
}

}  // namespace twite
