#include "autodiff/paths.h"

#include <algorithm>

#include "autodiff/rules.h"

namespace twite::autodiff {
namespace {

Reach flows_if(bool condition) { return condition ? Reach::kFlows : Reach::kBlocked; }

bool link_has_slope(const op::Chain::Link& link, size_t operand) {
  const auto* unary = std::get_if<Unary>(&link.fn);
  return unary ? has_slope(unary->fn) : has_slope(std::get<BinaryFn>(link.fn), operand);
}

Reach through_chain(const op::Chain& chain, size_t operands, size_t operand) {
  std::vector<Reach> registers(operands, Reach::kNone);
  registers[operand] = Reach::kFlows;
  for (const op::Chain::Link& link : chain.links) {
    Reach reach = std::min(registers[link.a], flows_if(link_has_slope(link, 0)));
    if (std::holds_alternative<BinaryFn>(link.fn)) {
      reach = std::max(reach, std::min(registers[link.b], flows_if(link_has_slope(link, 1))));
    }
    registers.push_back(reach);
  }
  return registers.back();
}

// For a node without regions, if the operand and the result are floats.
Reach through_operator(const Node& node, size_t operand) {
  if (const auto* map = node.as<op::Map>()) return flows_if(has_slope(map->unary.fn));
  if (const auto* binary = node.as<op::Binary>()) return flows_if(has_slope(binary->fn, operand));
  if (const auto* chain = node.as<op::Chain>()) {
    return through_chain(*chain, node.inputs.size(), operand);
  }
  if (const Epilogue* epilogue = epilogue_of(node.op)) {
    return flows_if(has_slope(epilogue->activation.fn));
  }
  if (node.as<op::PoolGradient>() != nullptr) return flows_if(operand == 1);
  const auto* norm = node.as<op::BatchNorm>();
  const bool ignored = (node.as<op::Detach>() != nullptr && operand == 0) ||
                       (node.as<op::Standardize>() != nullptr && operand == 1) ||
                       (norm != nullptr && norm->from_batch && operand > 2);
  return ignored ? Reach::kNone : Reach::kFlows;
}

// Extends an output's dependence on a body's inputs to what those came from in earlier trips.
void follow_carried(std::vector<Reach>& row, const std::vector<std::vector<Reach>>& table,
                    int carried) {
  for (std::vector<Reach> before; before != row;) {
    before = row;
    for (int i = 0; i < carried; ++i) {
      for (size_t input = 0; input < row.size(); ++input) {
        row[input] = std::max(row[input], std::min(row[2 + i], table[1 + i][input]));
      }
    }
  }
}

}  // namespace

// NOLINTBEGIN(misc-no-recursion): regions nest no deeper than Builder::kMaxRegionDepth.

Reach Paths::through(const Graph& graph, const Node& node, size_t operand, size_t result) {
  Reach reach = Reach::kBlocked;
  if (const auto* choice = node.as<op::If>()) {
    if (operand > 0) {
      reach = std::max(table_of(*choice->then_branch, 0)[result][operand - 1],
                       table_of(*choice->else_branch, 0)[result][operand - 1]);
    }
  } else if (const auto* loop = node.as<op::Loop>()) {
    const Table& table = table_of(*loop->body, loop->carried);
    const bool steers = operand < 2 || table[0][operand] != Reach::kNone;
    reach = std::max(table[1 + result][operand], steers ? Reach::kBlocked : Reach::kNone);
    // With no trip, a carried value comes out as it went in.
    if (operand == 2 + result && static_cast<int>(result) < loop->carried) reach = Reach::kFlows;
  } else {
    reach = through_operator(node, operand);
  }
  return std::min(reach, flows_if(is_float(graph.type(node.inputs[operand]).dtype) &&
                                  is_float(graph.type(node.outputs[result]).dtype)));
}

std::vector<Reach> Paths::reach_of(const Graph& graph, std::span<const ValueId> targets) {
  std::vector<Reach> reach(graph.values.size(), Reach::kNone);
  for (const ValueId id : targets) reach[id] = flows_if(is_float(graph.type(id).dtype));
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    for (size_t result = 0; result < node->outputs.size(); ++result) {
      const Reach onwards = reach[node->outputs[result]];
      for (size_t i = 0; i < node->inputs.size() && onwards != Reach::kNone; ++i) {
        Reach& best = reach[node->inputs[i]];
        best = std::max(best, std::min(onwards, through(graph, *node, i, result)));
      }
    }
  }
  return reach;
}

const Paths::Table& Paths::table_of(const Graph& region, int carried) {
  if (const auto found = tables_.find(&region); found != tables_.end()) return found->second;
  Table table;
  for (const Port& output : region.outputs) {
    const std::vector<Reach> reach = reach_of(region, {&output.value, 1});
    std::vector<Reach>& row = table.emplace_back();
    for (const Port& input : region.inputs) row.push_back(reach[input.value]);
  }
  for (std::vector<Reach>& row : table) follow_carried(row, table, carried);
  return tables_.emplace(&region, std::move(table)).first->second;
}

// NOLINTEND(misc-no-recursion)

Flags Paths::varied_by(const Graph& graph, std::span<const ValueId> sources) {
  Flags varied(graph.values.size());
  for (const ValueId id : sources) varied[id] = is_float(graph.type(id).dtype);
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      for (size_t result = 0; result < node.outputs.size() && varied[node.inputs[i]]; ++result) {
        if (through(graph, node, i, result) == Reach::kFlows) varied[node.outputs[result]] = true;
      }
    }
  }
  return varied;
}

}  // namespace twite::autodiff
