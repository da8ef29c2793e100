#include "autodiff/trip.h"

#include <algorithm>

#include "passes/rewriter.h"

namespace twite::autodiff {
namespace {

// The targets and all that they are made from, but for what lies behind a value that is `given`.
Flags needed_for(const Graph& graph, std::span<const ValueId> targets, const Flags& given) {
  Flags needed(graph.values.size());
  for (const ValueId id : targets) needed[id] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto is_missing = [&](ValueId id) { return needed[id] && !given[id]; };
    if (std::none_of(node->outputs.begin(), node->outputs.end(), is_missing)) continue;
    for (const ValueId id : node->inputs) needed[id] = true;
  }
  return needed;
}

bool is_zeros(Value x) {
  const auto broadcast = made_by<op::Broadcast>(x);
  const ConstantPtr constant = constant_of(broadcast ? broadcast->operands[0] : x);
  return constant && constant->count() == 1 && constant->load().to_floats()[0] == 0;
}

// A product for each trip, added up, is far slower than one product over all trips' rows. And
// adding what each trip gathered to a whole tensor would take time in the square of the trips.
TripGradient lift_terms(size_t operand, Value input, Value gradient) {
  TripGradient result{operand};
  // Sums that share their terms could be split without end.
  constexpr int kMostSums = 64;
  int sums = 0;
  Value rest;
  for (std::vector<Value> terms{gradient}; !terms.empty();) {
    const Value term = terms.back();
    terms.pop_back();
    const auto sum = made_by<op::Binary>(term);
    const auto product = made_by<op::MatMul>(term);
    const auto scatter = made_by<op::Scatter>(term);
    const bool whole = term.type() == input.type();
    if (sum && sum->op.fn == BinaryFn::kAdd && ++sums <= kMostSums) {
      terms.insert(terms.end(), sum->operands.begin(), sum->operands.end());
    } else if (whole && product && term.rank() == 2 && product->op.transpose_a &&
               !product->op.transpose_b && product->operands.size() == 2 &&
               product->op.epilogue.activation.is_identity()) {
      result.lifted.push_back({{}, product->operands[0].id(), product->operands[1].id()});
    } else if (whole && scatter && !scatter->op.elementwise &&
               scatter->op.combine == op::Scatter::Combine::kAdd) {
      result.lifted.push_back(
          {op::Gather{scatter->op.axis}, scatter->operands[1].id(), scatter->operands[2].id()});
      terms.push_back(scatter->operands[0]);
    } else if (!is_zeros(term)) {
      rest = rest ? rest + term : term;
    }
  }
  if (rest) result.sum = written_out(rest, input).id();
  return result;
}

// The values of the way forwards, below `end`, that the way back cannot work out for itself: it
// has the trip's number and the invariants, and will pick from them but not multiply matrices.
Flags only_forwards(const Graph& graph, size_t carried, size_t end) {
  Flags varies(graph.values.size());
  for (size_t i = 0; i < carried; ++i) varies[graph.inputs[2 + i].value] = true;
  Flags kept = varies;
  for (const Node& node : std::span(graph.nodes).first(end)) {
    const bool cheap =
        is_any_of<op::Sizes, op::Iota, op::Map, op::Binary, op::Select, op::Cast, op::Reshape,
                  op::Transpose, op::Broadcast, op::Slice, op::Gather>(node.op);
    const bool is_new = !cheap || std::any_of(node.inputs.begin(), node.inputs.end(),
                                              [&](ValueId id) -> bool { return varies[id]; });
    for (const ValueId id : node.outputs) {
      varies[id] = is_new;
      kept[id] = is_new && node.as<op::Reshape>() == nullptr;
    }
  }
  return kept;
}

std::vector<ValueId> stored_values(const TripGraph& trip, size_t carried, size_t forward_nodes) {
  std::vector<ValueId> targets;
  for (const auto* gradients : {&trip.carried, &trip.invariants}) {
    for (const TripGradient& gradient : *gradients) {
      if (gradient.sum != kNoValue) targets.push_back(gradient.sum);
      for (const LiftedTerm& term : gradient.lifted) {
        targets.insert(targets.end(), {term.first, term.second});
      }
    }
  }
  const Flags kept = only_forwards(trip.graph, carried, forward_nodes);
  const Flags needed = needed_for(trip.graph, targets, kept);
  std::vector<ValueId> stored;
  for (ValueId id = 0; id < std::ssize(kept); ++id) {
    if (kept[id] && needed[id]) stored.push_back(id);
  }
  return stored;
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): regions nest no deeper than Builder::kMaxRegionDepth.
TripGraph differentiate_trip(Builder& builder, Context& context, const Graph& body, size_t carried,
                             const Flags& wanted, const Flags& seeded) {
  Builder scratch(&builder);
  std::vector<Value> inputs;
  inputs.reserve(body.inputs.size());
  for (const Port& port : body.inputs)
    inputs.push_back(scratch.add_input({}, body.type(port.value)));
  Flags seeded_outputs = seeded;
  seeded_outputs.insert(seeded_outputs.begin(), false);  // The condition.
  Tape tape(scratch, context);
  const std::vector<Value> outputs = tape.record(body, inputs, wanted, seeded_outputs);
  for (const Value output : outputs) scratch.add_output({}, output);
  const size_t forward_nodes = scratch.graph().nodes.size();
  const size_t forward_checks = scratch.graph().checks.size();

  TripGraph trip;
  for (size_t result = 0; result < seeded.size(); ++result) {
    if (!seeded[result]) continue;
    const Value like = result < carried ? inputs[2 + result] : outputs[1 + result];
    const Value seed = scratch.add_input({}, like.type());
    (result < carried ? trip.carried_seeds : trip.item_seeds).push_back({result, seed.id()});
    tape.seed(outputs[1 + result], seed);
  }
  tape.reverse();
  for (size_t i = 2; i < inputs.size(); ++i) {
    if (!wanted[i]) continue;
    const Value gradient = tape.take(inputs[i]);
    if (i < 2 + carried) {
      trip.carried.push_back({i, written_out(gradient, inputs[i]).id()});
    } else if (gradient) {
      trip.invariants.push_back(lift_terms(i, inputs[i], gradient));
    }
  }
  trip.graph = scratch.graph();
  trip.stored = stored_values(trip, carried, forward_nodes);
  for (const Check& check : std::span(trip.graph.checks).subspan(forward_checks)) {
    builder.require(check);
  }
  return trip;
}

void copy_up_to(Builder& builder, const Graph& graph, std::span<const ValueId> targets,
                std::vector<Value>& copies) {
  Flags given(copies.size());
  for (size_t id = 0; id < copies.size(); ++id) given[id] = static_cast<bool>(copies[id]);
  const Flags needed = needed_for(graph, targets, given);
  const auto is_missing = [&](ValueId id) { return needed[id] && !given[id]; };
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    const ValueInfo& info = graph[id];
    if (is_missing(id) && info.constant)
      copies[id] = builder.add_constant(info.constant, info.name);
  }
  for (const Node& node : graph.nodes) {
    if (std::none_of(node.outputs.begin(), node.outputs.end(), is_missing)) continue;
    builder.set_origin(node.origin);
    std::vector<Value> operands;
    operands.reserve(node.inputs.size());
    for (const ValueId id : node.inputs) operands.push_back(copies[id]);
    const std::vector<Value> results = builder.add_many(node.op, operands);
    for (size_t i = 0; i < results.size(); ++i) {
      copies[node.outputs[i]] = make::reshape(results[i], graph.type(node.outputs[i]).shape);
    }
  }
}

}  // namespace twite::autodiff
