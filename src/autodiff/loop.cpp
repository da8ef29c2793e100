// The gradient of a Loop is a loop that makes the same trips backwards. The forward one stacks
// what that needs of each trip.
#include <algorithm>

#include "autodiff/trip.h"
#include "graph/flow.h"
#include "passes/rewriter.h"

namespace twite::autodiff {
namespace {

// A loop's parts while they are changed.
struct Looping {
  op::Loop op;
  Graph body;
  std::vector<Value> operands;
  Flags wanted;  // By operand.
  Flags seeded;  // By result.

  size_t carried() const { return static_cast<size_t>(op.carried); }
};

// A carried value takes part if it varies in any trip, and any later trip passes it on to a result.
void settle_carried(Looping& loop, Paths& paths, const Graph& graph, const Node& node) {
  const Flags wanted = loop.wanted;
  const Flags seeded = loop.seeded;
  const auto flows = [&](size_t operand, size_t result) {
    return paths.through(graph, node, operand, result) == Reach::kFlows;
  };
  for (size_t i = 0; i < loop.carried(); ++i) {
    bool varies = false;
    bool matters = false;
    for (size_t j = 0; j < wanted.size(); ++j) varies = varies || (wanted[j] && flows(j, i));
    for (size_t j = 0; j < seeded.size(); ++j) matters = matters || (seeded[j] && flows(2 + i, j));
    loop.wanted[2 + i] = varies && matters;
    loop.seeded[i] = varies && matters;
  }
}

// Importers cut and turn weights inside the body, where constants fold. Trainable ones would be cut
// in each trip, so their views become invariants themselves.
void hoist_views(Looping& loop, Builder& builder) {
  Graph& body = loop.body;
  std::vector<Value> outside(body.values.size());
  Flags wanted(body.values.size());
  for (size_t i = 2 + loop.carried(); i < loop.operands.size(); ++i) {
    outside[body.inputs[i].value] = loop.operands[i];
    wanted[body.inputs[i].value] = loop.wanted[i];
  }
  std::vector<ValueId> hoisted;
  for (Node& node : body.nodes) {
    const bool is_view = is_any_of<op::Reshape, op::Slice, op::Transpose, op::Cast>(node.op);
    if (!is_view || !outside[node.inputs[0]]) continue;
    const ValueId id = node.outputs[0];
    outside[id] = builder.add(node.op, {outside[node.inputs[0]]});
    wanted[id] = wanted[node.inputs[0]] && is_float(body.type(id).dtype);
    hoisted.push_back(id);
    body.values[id].producer = -1;
    node.inputs.clear();
    node.outputs.clear();
  }
  const std::vector<int> uses = count_uses(body);
  for (const ValueId id : hoisted) {
    if (uses[id] == 0) continue;
    body.inputs.push_back({{}, id});
    loop.operands.push_back(outside[id]);
    loop.wanted.push_back(wanted[id]);
  }
  remove_dead_code(body);
}

// The place of `id` in the list, which it joins if it is new.
size_t place_among(std::vector<ValueId>& ids, ValueId id, size_t first = 0) {
  const auto found = std::find(ids.begin() + static_cast<ptrdiff_t>(first), ids.end(), id);
  const auto place = static_cast<size_t>(found - ids.begin());
  if (place == ids.size()) ids.push_back(id);
  return place;
}

class LoopGradient {
 public:
  LoopGradient(Looping loop, TripGraph trip) : loop_(std::move(loop)), trip_(std::move(trip)) {}

  // Gives the loop's own results, and then the further stacks.
  std::vector<Value> add_forwards(Builder& builder, Context& context) {
    const Graph& graph = trip_.graph;
    std::vector<ValueId> outputs;
    for (const Port& port : graph.outputs) outputs.push_back(port.value);
    std::vector<size_t> places;
    for (const ValueId id : trip_.stored) {
      places.push_back(place_among(outputs, id, 1 + loop_.carried()));
    }
    // A stack's size tells how many trips there were.
    if (!loop_.op.trips) place_among(outputs, graph.inputs[0].value, 1 + loop_.carried());

    Builder region(&builder);
    for (const Check& check : loop_.body.checks) region.require(check);
    std::vector<Value> copies(graph.values.size());
    for (const Port& port : std::span(graph.inputs).first(loop_.operands.size())) {
      copies[port.value] = region.add_input({}, graph.type(port.value));
    }
    copy_up_to(region, graph, outputs, copies);
    for (const ValueId id : outputs) region.add_output({}, copies[id]);
    op::Loop op = loop_.op;
    op.body = context.regions.emplace_back(std::make_shared<const Graph>(region.finish()));
    std::vector<Value> results = builder.add_many(op, loop_.operands);

    for (const size_t place : places) stacks_.push_back(results[place - 1]);
    trips_ = op.trips ? *op.trips : results.back().size(0);
    return results;
  }

  void add_backwards(const Step& step) const {
    std::vector<Value> start;
    for (const TripSeed& seed : trip_.carried_seeds) {
      start.push_back(written_out(step.incoming[seed.result], step.results[seed.result]));
    }
    std::vector<ValueId> items;
    for (const TripGradient& gradient : trip_.invariants) {
      if (gradient.sum != kNoValue)
        start.push_back(filled_like(step.operands[gradient.operand], 0));
      for (const LiftedTerm& term : gradient.lifted) {
        place_among(items, term.first);
        place_among(items, term.second);
      }
    }
    std::vector<Value> of_items;
    for (const TripSeed& seed : trip_.item_seeds) {
      of_items.push_back(written_out(step.incoming[seed.result], step.results[seed.result]));
    }
    const std::vector<Value> results =
        make::loop(step.builder, make::size(step.builder, trips_), {}, start,
                   [&](const make::Trip& trip) { return trip_back(trip, of_items, items); });

    auto next = results.begin();
    for (const auto* gradients : {&trip_.carried, &trip_.invariants}) {
      for (const TripGradient& gradient : *gradients) {
        const Value sum = gradient.sum == kNoValue ? Value() : *next++;
        if (!step.wanted[gradient.operand]) continue;
        if (sum) step.give(gradient.operand, sum);
        for (const LiftedTerm& term : gradient.lifted) {
          give_lifted(step, gradient.operand, term,
                      results[start.size() + place_among(items, term.first)],
                      results[start.size() + place_among(items, term.second)]);
        }
      }
    }
  }

 private:
  make::TripResults trip_back(const make::Trip& trip, std::span<const Value> of_items,
                              const std::vector<ValueId>& items) const {
    const Graph& graph = trip_.graph;
    Builder& region = trip.builder;
    const Value time = make::size(region, trips_ - 1) - trip.number;
    std::vector<Value> copies(graph.values.size());
    copies[graph.inputs[0].value] = time;
    copies[graph.inputs[1].value] = trip.condition;
    const std::vector<int> uses = count_uses(graph);
    for (size_t i = 2 + loop_.carried(); i < loop_.operands.size(); ++i) {
      const ValueId id = graph.inputs[i].value;
      if (uses[id] > 0) copies[id] = region.capture(loop_.operands[i]);
    }
    for (size_t i = 0; i < stacks_.size(); ++i) {
      copies[trip_.stored[i]] = make::gather(stacks_[i], time, 0);
    }
    for (size_t i = 0; i < of_items.size(); ++i) {
      copies[trip_.item_seeds[i].input] = make::gather(of_items[i], time, 0);
    }
    std::vector<ValueId> targets = items;
    for (size_t i = 0; i < trip_.carried.size(); ++i) {
      copies[trip_.carried_seeds[i].input] = trip.carried[i];
      targets.push_back(trip_.carried[i].sum);
    }
    for (const TripGradient& gradient : trip_.invariants) {
      if (gradient.sum != kNoValue) targets.push_back(gradient.sum);
    }
    copy_up_to(region, graph, targets, copies);

    make::TripResults results;
    for (const ValueId id : items) results.items.push_back(copies[id]);
    for (size_t i = 0; i < trip.carried.size(); ++i) {
      const Value before = trip.carried[i];
      const Value term = make::reshape(copies[targets[items.size() + i]], before.shape());
      results.carried.push_back(i < trip_.carried.size() ? term : before + term);
    }
    return results;
  }

  // `first` and `second` are the stacks of the term's two values.
  static void give_lifted(const Step& step, size_t operand, const LiftedTerm& term, Value first,
                          Value second) {
    if (term.gather) {
      step.gradients.add_gathered(step.operands[operand], *term.gather, first,
                                  make::move_axis(second, 0, term.gather->axis));
      return;
    }
    const auto rows = [](Value x) { return make::reshape(x, {x.size(0) * x.size(1), x.size(2)}); };
    step.give(operand,
              step.builder.add(op::MatMul{.transpose_a = true}, {rows(first), rows(second)}));
  }

  Looping loop_;
  TripGraph trip_;
  std::vector<Value> stacks_;  // Of the stored values.
  Size trips_;
};

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): regions nest no deeper than Builder::kMaxRegionDepth.
Recorded record_loop(Context& context, const Graph& graph, const Node& node,
                     std::span<const Value> operands, const Flags& wanted, const Flags& seeded) {
  Builder& builder = operands[0].builder();
  const auto& op = std::get<op::Loop>(node.op);
  Looping loop{op, *op.body, {operands.begin(), operands.end()}, wanted, seeded};
  settle_carried(loop, context.paths, graph, node);
  hoist_views(loop, builder);
  TripGraph trip =
      differentiate_trip(builder, context, loop.body, loop.carried(), loop.wanted, loop.seeded);

  if (!op.trips && node.outputs.size() == loop.carried()) {
    // A first stack needs a new symbol for its size, which must come after all of the graph's own.
    // So this one kind of loop is run again, on the way back.
    op::Loop plain = op;
    plain.body = context.regions.emplace_back(std::make_shared<const Graph>(loop.body));
    std::vector<Value> results = builder.add_many(std::move(plain), loop.operands);
    const auto gradient = std::make_shared<LoopGradient>(std::move(loop), std::move(trip));
    return {std::move(results), [gradient, &context](const Step& step) {
              gradient->add_forwards(step.builder, context);
              gradient->add_backwards(step);
            }};
  }
  const auto gradient = std::make_shared<LoopGradient>(std::move(loop), std::move(trip));
  return {gradient->add_forwards(builder, context),
          [gradient](const Step& step) { gradient->add_backwards(step); }};
}

}  // namespace twite::autodiff
