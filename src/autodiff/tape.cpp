#include "autodiff/tape.h"

#include <algorithm>

#include "base/error.h"
#include "graph/decompose.h"
#include "graph/visit.h"

namespace twite::autodiff {
namespace {

template <class AnyOp, class... Kinds>
constexpr bool kIsOneOf = (std::is_same_v<AnyOp, Kinds> || ...);

// These are recorded as their decompositions.
template <class AnyOp>
constexpr bool kTakenApart = kIsOneOf<AnyOp, op::Rotary, op::Quantized, op::Dropout, op::BatchNorm,
                                      op::Moments, op::StandardizeSums, op::StandardizeGradient>;

// No float result of these varies with a float operand.
template <class AnyOp>
constexpr bool kWithoutGradient =
    kIsOneOf<AnyOp, op::Sizes, op::Measure, op::Quantize, op::ArgReduce, op::Iota, op::Random,
             op::NonZero, op::NonMaxSuppression>;

template <class AnyOp>
void apply_rule(Context& context, const AnyOp& op, const Step& step) {
  if constexpr (kIsOneOf<AnyOp, op::If>) {
    pull_back_branches(context, op, step);
  } else if constexpr (kTakenApart<AnyOp> || kWithoutGradient<AnyOp> ||
                       kIsOneOf<AnyOp, op::Chain, op::Loop>) {
    fail(Code::kInternal, "a gradient came to ", op_name(op));
  } else {
    pull_back(op, step);
  }
}

Value link_by_link(const op::Chain& chain, std::span<const Value> operands) {
  std::vector<Value> registers(operands.begin(), operands.end());
  Builder& builder = operands[0].builder();
  Shape shape = operands[0].shape();
  for (const Value x : operands) shape = make::broadcast_shapes(builder, shape, x.shape());
  for (const op::Chain::Link& link : chain.links) {
    const Value a = registers[link.a];
    const auto* unary = std::get_if<Unary>(&link.fn);
    registers.push_back(unary ? builder.add(op::Map{*unary}, {a})
                              : make::binary(std::get<BinaryFn>(link.fn), a, registers[link.b]));
  }
  return make::broadcast(registers.back(), shape);
}

Value with_epilogue_apart(Op op, std::span<const Value> operands) {
  Builder& builder = operands[0].builder();
  const Epilogue epilogue = std::exchange(*epilogue_of(op), {});
  Value result = builder.add(std::move(op), operands.first(2));
  if (epilogue.bias) result = result + operands[2];
  if (epilogue.residual) result = result + operands.back();
  return builder.add(op::Map{epilogue.activation}, {result});
}

std::vector<ValueId> flagged_values(const std::vector<Port>& ports, const Flags& flags) {
  std::vector<ValueId> ids;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (flags[i]) ids.push_back(ports[i].value);
  }
  return ids;
}

}  // namespace

// NOLINTBEGIN(misc-no-recursion): regions nest no deeper than Builder::kMaxRegionDepth.

std::vector<Value> Tape::record_active(const Graph& graph, const Node& node,
                                       std::span<const Value> operands, const Flags& wanted,
                                       const Flags& seeded) {
  if (node.as<op::Loop>() != nullptr) {
    Recorded recorded = record_loop(context_, graph, node, operands, wanted, seeded);
    own_rules_[static_cast<size_t>(builder_.graph()[recorded.results[0].id()].producer)] =
        std::move(recorded.rule);
    return recorded.results;
  }
  if (const auto* chain = node.as<op::Chain>()) return {link_by_link(*chain, operands)};
  if (epilogue_of(node.op) != nullptr) return {with_epilogue_apart(node.op, operands)};
  if (visit_op([]<class AnyOp>(const AnyOp&) { return kTakenApart<AnyOp>; }, node.op)) {
    return decompose(node.op, operands);
  }
  return builder_.add_many(node.op, operands);
}

std::vector<Value> Tape::record(const Graph& graph, std::span<const Value> inputs,
                                const Flags& wanted, const Flags& seeded) {
  const Flags varied = context_.paths.varied_by(graph, flagged_values(graph.inputs, wanted));
  const std::vector<Reach> reach =
      context_.paths.reach_of(graph, flagged_values(graph.outputs, seeded));
  const auto active = [&](const std::vector<ValueId>& ids) {
    Flags flags;
    for (const ValueId id : ids) flags.push_back(varied[id] && reach[id] == Reach::kFlows);
    return flags;
  };

  first_node_ = builder_.graph().nodes.size();
  std::vector<Value> copies(graph.values.size());
  // Equal sizes can come out as different expressions, and control flow counts on the old ones.
  const auto note = [&](ValueId id, Value copy) {
    copies[id] = make::reshape(copy, graph.type(id).shape);
  };
  std::vector<ValueId> sources;
  for (size_t i = 0; i < inputs.size(); ++i) {
    note(graph.inputs[i].value, inputs[i]);
    if (wanted[i]) sources.push_back(inputs[i].id());
  }
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (graph[id].constant) copies[id] = builder_.add_constant(graph[id].constant, graph[id].name);
  }
  for (const Node& node : graph.nodes) {
    context_.options.cancellation.poll();
    builder_.set_origin(node.origin);
    std::vector<Value> operands;
    operands.reserve(node.inputs.size());
    for (const ValueId id : node.inputs) operands.push_back(copies[id]);
    const Flags passes = active(node.outputs);
    const std::vector<Value> results =
        in_context([&] { return describe(node.origin); },
                   [&] {
                     return std::find(passes.begin(), passes.end(), true) == passes.end()
                                ? builder_.add_many(node.op, operands)
                                : record_active(graph, node, operands, active(node.inputs), passes);
                   });
    for (size_t i = 0; i < node.outputs.size(); ++i) note(node.outputs[i], results[i]);
  }
  end_node_ = builder_.graph().nodes.size();
  varied_ = context_.paths.varied_by(builder_.graph(), sources);

  std::vector<Value> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Port& port : graph.outputs) outputs.push_back(copies[port.value]);
  return outputs;
}

void Tape::seed(Value output, Value gradient) {
  if (varied_[output.id()]) gradients_.add(output, gradient);
}

void Tape::reverse_node(size_t index) {
  const Node node = builder_.graph().nodes[index];  // A copy, since the graph is about to grow.
  Step step{builder_, gradients_};
  for (const ValueId id : node.outputs) {
    step.results.push_back(builder_.value(id));
    step.incoming.push_back(gradients_.take(step.results.back()));
  }
  bool any = false;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    bool wanted = false;
    for (size_t result = 0; result < node.outputs.size() && varied_[node.inputs[i]]; ++result) {
      wanted = wanted || (step.incoming[result] && context_.paths.through(builder_.graph(), node, i,
                                                                          result) == Reach::kFlows);
    }
    step.operands.push_back(builder_.value(node.inputs[i]));
    step.wanted.push_back(wanted);
    any = any || wanted;
  }
  if (!any) return;
  if (const auto own = own_rules_.find(index); own != own_rules_.end()) {
    own->second(step);
  } else {
    visit_op([&](const auto& op) { apply_rule(context_, op, step); }, node.op);
  }
}

void Tape::reverse() {
  for (size_t index = end_node_; index-- > first_node_;) {
    context_.options.cancellation.poll();
    const OriginPtr origin = builder_.graph().nodes[index].origin;
    builder_.set_origin(origin);
    in_context([&] { return str("the gradient of ", describe(origin)); },
               [&] { reverse_node(index); });
  }
}

// NOLINTEND(misc-no-recursion)

}  // namespace twite::autodiff
