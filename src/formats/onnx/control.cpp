// If, Loop and Scan. What can be decided at import is inlined, and the rest becomes regions.
#include <algorithm>
#include <unordered_map>

#include "formats/onnx/branches.h"
#include "formats/onnx/call.h"
#include "formats/onnx/sequence.h"
#include "graph/flow.h"

namespace twite::onnx {
namespace {

bool is_sequence(Value value) { return items_of(value) != nullptr; }

bool known_truth(Builder& builder, Value condition, const char* what) {
  return builder.evaluate(condition, what).to_ints()[0] != 0;
}

Results lower_region(const Call& call, const GraphProto& graph, Builder& region,
                     std::span<const Value> inputs, Value trip = {}) {
  Results results = call.scope().lower_subgraph(graph, region, inputs, trip);
  if (std::any_of(results.begin(), results.end(), is_sequence)) {
    fail(Code::kUnsupported, "it gives a sequence that depends on the data");
  }
  return results;
}

// A condition on sizes or settings picks its branch at import, where needed in one import for each
// case. Exporters use those to choose between ranks, and the other branch is often invalid.
Results if_else(const Call& call) {
  Builder& builder = call.builder();
  const Value condition = call.scalar_input(0);
  expect(condition.dtype() == DType::kBool, "the condition must be bool, not ", condition.dtype());
  const GraphProto& yes = call.graph("then_branch");
  const GraphProto& no = call.graph("else_branch");
  const auto inlined = [&](bool holds) {
    return call.scope().lower_subgraph(holds ? yes : no, builder, {});
  };
  const bool on_data = builder.depends_on_data(condition);
  const std::vector<Size>* assumed = call.scope().options().assumed;
  if (!on_data) {
    if (assumed == nullptr || builder.try_evaluate(condition)) {
      return inlined(known_truth(builder, condition, "the condition"));
    }
    if (const auto holds = assumed_truth(condition, *assumed)) return inlined(*holds);
  }
  const GraphProto* unfinished = nullptr;
  const auto fill = [&](const GraphProto& graph, Builder& region) {
    unfinished = &graph;
    Results results = lower_region(call, graph, region, {});
    unfinished = nullptr;
    return results;
  };
  try {
    return make::branch(
        builder, condition, [&](Builder& region) { return fill(yes, region); },
        [&](Builder& region) { return fill(no, region); });
  } catch (const Failure& failure) {
    // After an assumption, it is that which does not fit.
    const bool never_fits = !on_data && assumed->empty() && unfinished != nullptr;
    if (!never_fits || failure.code() != Code::kInvalidModel) throw;
  }
  // A setting may choose a branch that is made for other sizes, and so can never run.
  require_truth(condition, unfinished == &no);
  return inlined(unfinished == &no);
}

// ---- Loop

// The trip's number and condition are scalars, or vectors of one if the body declares them so.
std::vector<Value> body_inputs(const GraphProto& body, const make::Trip& trip) {
  std::vector<Value> inputs{trip.number, trip.condition};
  for (size_t i = 0; i < std::min(inputs.size(), body.inputs.size()); ++i) {
    const auto& declared = body.inputs[i].shape;
    if (declared && declared->size() == 1) inputs[i] = make::with_rank(inputs[i], 1);
  }
  inputs.insert(inputs.end(), trip.carried.begin(), trip.carried.end());
  return inputs;
}

// A Loop that is given no condition ignores its body's.
make::TripResults sort_results(const Call& call, const Results& results, size_t carried) {
  expect(results.size() > carried, "its body gives ", results.size(), " outputs, but needs ",
         carried + 1);
  const auto items = results.begin() + 1 + static_cast<ptrdiff_t>(carried);
  return {{results.begin() + 1, items},
          {items, results.end()},
          call.optional_input(1) ? make::reshape(results[0], {}) : Value()};
}

// Sequences exist only during the import, so a loop that uses one has to run then.
Results unroll(const Call& call, Value most_trips, Value condition, std::vector<Value> carried) {
  constexpr const char* kWhat = "the number of trips of a loop that uses a sequence";
  Builder& builder = call.builder();
  const GraphProto& body = call.graph("body");
  const int64_t most = builder.evaluate(most_trips, kWhat).to_ints()[0];
  std::vector<std::vector<Value>> stacks;
  for (int64_t number = 0; number < most && known_truth(builder, condition, kWhat); ++number) {
    const auto inputs =
        body_inputs(body, {builder, make::size(builder, number), condition, carried});
    const make::TripResults results =
        sort_results(call, call.scope().lower_subgraph(body, builder, inputs), carried.size());
    carried = results.carried;
    if (results.condition) condition = results.condition;
    expect(condition.dtype() == DType::kBool, "its body's condition must be bool");
    stacks.resize(results.items.size());
    for (size_t i = 0; i < stacks.size(); ++i) {
      expect(!is_sequence(results.items[i]), "a sequence cannot be stacked");
      stacks[i].push_back(make::unsqueeze(results.items[i], {0}));
    }
  }
  for (const std::vector<Value>& items : stacks) carried.push_back(make::concat(items, 0));
  return carried;
}

// Which of the carried values the body does not hand on as they came.
std::vector<size_t> find_changing(const GraphProto& body, size_t carried) {
  std::unordered_map<std::string_view, std::string_view> originals;
  const auto original_of = [&](std::string_view name) {
    const auto found = originals.find(name);
    return found == originals.end() ? name : found->second;
  };
  for (const NodeProto& node : body.nodes) {
    const bool copies = node.op_type == "Identity" && node.domain.empty() &&
                        node.inputs.size() == 1 && node.outputs.size() == 1;
    if (copies) originals.emplace(node.outputs[0], original_of(node.inputs[0]));
  }
  std::vector<size_t> changing;
  for (size_t i = 0; i < carried; ++i) {
    const bool exists = i + 2 < body.inputs.size() && i + 1 < body.outputs.size();
    if (!exists || original_of(body.outputs[i + 1].name) != body.inputs[i + 2].name) {
      changing.push_back(i);
    }
  }
  return changing;
}

// tf2onnx carries all that a body reads, weights and axes too. What never changes is captured
// instead, so that it stays a constant, and is not copied on each trip.
Results loop_region(const Call& call, Value most_trips, Value condition,
                    const std::vector<Value>& carried) {
  const GraphProto& body = call.graph("body");
  const std::vector<size_t> changing = find_changing(body, carried.size());
  const auto changing_among = [&](const std::vector<Value>& all) {
    std::vector<Value> some;
    some.reserve(changing.size());
    for (size_t i : changing) some.push_back(all[i]);
    return some;
  };
  const auto with_the_rest = [&](const std::vector<Value>& some) {
    std::vector<Value> all = carried;
    for (size_t i = 0; i < changing.size(); ++i) all[changing[i]] = some[i];
    all.insert(all.end(), some.begin() + std::ssize(changing), some.end());
    return all;
  };

  return with_the_rest(make::loop(
      call.builder(), most_trips, condition, changing_among(carried), [&](make::Trip trip) {
        trip.carried = with_the_rest(trip.carried);
        make::TripResults results = sort_results(
            call, lower_region(call, body, trip.builder, body_inputs(body, trip), trip.number),
            carried.size());
        results.carried = changing_among(results.carried);
        return results;
      }));
}

Results loop(const Call& call) {
  Builder& builder = call.builder();
  const GraphProto& body = call.graph("body");
  const Value most_trips =
      call.optional_input(0) ? call.scalar_input(0) : make::size(builder, INT64_MAX);
  const Value condition =
      call.optional_input(1) ? call.scalar_input(1) : make::scalar(builder, DType::kBool, 1);
  expect(most_trips.dtype() == DType::kI64 && condition.dtype() == DType::kBool,
         "the number of trips must be int64, and the condition bool");
  std::vector<Value> carried;
  for (size_t i = 2; i < call.input_count(); ++i) {
    carried.push_back(is_sequence(call.any_input(i)) ? call.any_input(i) : call.input(i));
  }

  const auto names_sequence = [&](const std::string& name) {
    return is_sequence(call.scope().find(name, builder));
  };
  if (std::any_of(carried.begin(), carried.end(), is_sequence) ||
      std::any_of(body.outer_names.begin(), body.outer_names.end(), names_sequence)) {
    return unroll(call, most_trips, condition, carried);
  }
  return loop_region(call, most_trips, condition, carried);
}

// ---- Scan

Value reversed(Value x) { return make::slice(x, 0, x.size(0) - 1, x.size(0), -1); }

// Runs `step` on the carried values and on each item along the first axis of `scanned`.
std::vector<Value> for_each_item(
    Builder& builder, std::span<const Value> carried, std::span<const Value> scanned,
    FunctionRef<Results(const make::Trip&, std::span<const Value>)> step) {
  const Size count = scanned[0].size(0);
  for (Value x : scanned) builder.require_equal(x.size(0), count, "the scanned lengths differ");
  return make::loop(builder, make::size(builder, count), {}, carried, [&](const make::Trip& trip) {
    std::vector<Value> inputs = trip.carried;
    for (Value x : scanned) inputs.push_back(make::gather(x, trip.number, 0));
    const Results results = step(trip, inputs);
    expect(results.size() >= carried.size(), "its body gives too few outputs");
    const auto items = results.begin() + std::ssize(carried);
    return make::TripResults{{results.begin(), items}, {items, results.end()}};
  });
}

// `member` is the place in the batch, where there is one.
Results scan_once(const Call& call, Builder& builder, std::span<const Value> inputs,
                  Value member = {}) {
  const int64_t count = call.integer("num_scan_inputs");
  expect(count >= 1 && count <= std::ssize(inputs), "num_scan_inputs = ", count, ", but it has ",
         inputs.size(), " inputs");
  const auto carried = inputs.first(inputs.size() - static_cast<size_t>(count));
  const Ints axes = call.integers("scan_input_axes", static_cast<int>(count), 0);
  const Ints backwards = call.integers(call.opset() < 9 ? "directions" : "scan_input_directions",
                                       static_cast<int>(count), 0);
  std::vector<Value> scanned;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Value x = make::move_axis(inputs[carried.size() + i], axes[i], 0);
    scanned.push_back(backwards[i] != 0 ? reversed(x) : x);
  }

  Results results =
      for_each_item(builder, carried, scanned, [&](const make::Trip& trip, auto items) {
        const Value number =
            member ? trip.number + member * make::size(builder, scanned[0].size(0)) : trip.number;
        return lower_region(call, call.graph("body"), trip.builder, items, number);
      });

  const auto stacks = static_cast<int>(results.size() - carried.size());
  const Ints stack_axes = call.integers("scan_output_axes", stacks, 0);
  const Ints prepended = call.integers("scan_output_directions", stacks, 0);
  for (size_t i = 0; i < stack_axes.size(); ++i) {
    Value& stack = results[carried.size() + i];
    stack = make::move_axis(prepended[i] != 0 ? reversed(stack) : stack, 0, stack_axes[i]);
  }
  return results;
}

// In opset 8, everything has a batch axis in front.
Results scan(const Call& call) {
  if (call.opset() >= 9) return scan_once(call, call.builder(), call.inputs());
  if (call.optional_input(0)) fail(Code::kUnsupported, "its input sequence_lens is not supported");
  expect(call.input_count() > 1, "it has nothing to scan");
  return for_each_item(call.builder(), {}, call.inputs(1), [&](const make::Trip& trip, auto items) {
    return scan_once(call, trip.builder, items, trip.number);
  });
}

constexpr Operator kControlOperators[] = {
    {"If", if_else, 1, "else_branch then_branch"},
    {"Loop", loop, kAnyNumber, "body"},
    {"Scan", scan, kAnyNumber,
     "body directions=0|1 num_scan_inputs scan_input_axes scan_input_directions=0|1 "
     "scan_output_axes scan_output_directions=0|1"},
};

}  // namespace

std::span<const Operator> control_operators() { return kControlOperators; }

}  // namespace twite::onnx
