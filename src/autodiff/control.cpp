// The gradient of If, and the control flow that has none.
#include <algorithm>

#include "autodiff/tape.h"
#include "graph/flow.h"

namespace twite::autodiff {
namespace {

// NOLINTBEGIN(misc-no-recursion): regions nest no deeper than Builder::kMaxRegionDepth.

bool carried_sizes_change(const Graph& graph, const Node& node, const op::Loop& loop) {
  for (size_t i = 0; i < static_cast<size_t>(loop.carried); ++i) {
    if (graph.type(node.outputs[i]) != graph.type(node.inputs[2 + i])) return true;
  }
  return false;
}

// Whether the region has a size that is known only once it runs. A trip count is one.
bool finds_sizes(const Graph& region) {
  return std::any_of(region.nodes.begin(), region.nodes.end(), [&](const Node& node) {
    if (const auto* loop = node.as<op::Loop>()) {
      return !loop->trips || carried_sizes_change(region, node, *loop) || finds_sizes(*loop->body);
    }
    const auto* choice = node.as<op::If>();
    if (choice == nullptr) return node.as<op::Measure>() != nullptr;
    const Graph& yes = *choice->then_branch;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (region.type(node.outputs[i]) != yes.type(yes.outputs[i].value)) return true;
    }
    return finds_sizes(yes) || finds_sizes(*choice->else_branch);
  });
}

// Runs the branch again, and gives the gradients of the wanted operands.
std::vector<Value> branch_gradients(Context& context, const Graph& branch, const Step& step,
                                    Builder& region) {
  std::vector<Value> inputs;
  for (size_t i = 1; i < step.operands.size(); ++i)
    inputs.push_back(region.capture(step.operands[i]));
  const Flags wanted(step.wanted.begin() + 1, step.wanted.end());
  Flags seeded;
  for (const Value gradient : step.incoming) seeded.push_back(static_cast<bool>(gradient));

  Tape tape(region, context);
  const std::vector<Value> outputs = tape.record(branch, inputs, wanted, seeded);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (seeded[i]) tape.seed(outputs[i], region.capture(step.incoming[i]));
  }
  tape.reverse();
  std::vector<Value> gradients;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (wanted[i]) gradients.push_back(written_out(tape.take(inputs[i]), inputs[i]));
  }
  return gradients;
}

}  // namespace

const char* control_obstacle(const Graph& graph, const Node& node) {
  if (const auto* choice = node.as<op::If>()) {
    if (finds_sizes(*choice->then_branch) || finds_sizes(*choice->else_branch)) {
      return "a size or a trip count inside a branch depends on the data";
    }
  } else if (const auto* loop = node.as<op::Loop>()) {
    if (carried_sizes_change(graph, node, *loop)) return "a value changes its size between trips";
    if (finds_sizes(*loop->body)) return "a size or a trip count inside it depends on the data";
  }
  return nullptr;
}

void pull_back_branches(Context& context, const op::If& op, const Step& step) {
  const std::vector<Value> gradients = make::branch(
      step.builder, step.operands[0],
      [&](Builder& region) { return branch_gradients(context, *op.then_branch, step, region); },
      [&](Builder& region) { return branch_gradients(context, *op.else_branch, step, region); });
  size_t next = 0;
  for (size_t i = 1; i < step.operands.size(); ++i) {
    if (step.wanted[i]) step.give(i, gradients[next++]);
  }
}

// NOLINTEND(misc-no-recursion)

}  // namespace twite::autodiff
