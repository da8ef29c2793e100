// Operators that run subgraphs, and resource variables. What can be decided at import is inlined,
// and the rest becomes regions, through which the states pass.
#include <algorithm>

#include "formats/tflite/call.h"
#include "formats/tflite/survey.h"
#include "graph/flow.h"

namespace twite::tflite {
namespace {

// The states that go into a node's regions and come out again: all, if its subgraphs change any.
class Passage {
 public:
  explicit Passage(const Call& call) : walk_(call.walk()), outside_(walk_.state_values) {
    for (size_t i = 0; i < walk_.states.size(); ++i) {
      if (walk_.states[i].own.kind == OwnState::Kind::kBuffer) places_.push_back(i);
    }
    const auto changes = [&](size_t callee) { return changes_a_state(callee); };
    if (places_.empty() || assigns(call.node())) return;
    if (!std::ranges::any_of(call.node().callees, changes)) places_.clear();
  }

  // Goes back to the states as they were before the node.
  void rewind() const { walk_.state_values = outside_; }

  Results with_states(Results values) const {
    for (const size_t place : places_) values.push_back(walk_.state_values[place]);
    return values;
  }

  // Takes them off the end again, as their latest values.
  Results without_states(Results values) const {
    const size_t others = values.size() - places_.size();
    for (size_t i = 0; i < places_.size(); ++i) walk_.state_values[places_[i]] = values[others + i];
    values.resize(others);
    return values;
  }

 private:
  // CALL_ONCE sets its own flag, whatever its subgraph does.
  static bool assigns(const NodeInfo& node) {
    return node.kind == "ASSIGN_VARIABLE" || node.kind == "CALL_ONCE";
  }

  bool changes_a_state(size_t callee) const {
    return std::ranges::any_of(reached_from(walk_.model, callee), [&](size_t index) {
      const Subgraph& graph = walk_.model.subgraphs[index];
      walk_.spend(std::ssize(graph.nodes) / 4 + std::ssize(graph.tensors) / 4 + 1);
      return std::ranges::any_of(graph.nodes, assigns) ||
             std::ranges::any_of(graph.tensors, &TensorInfo::is_variable);
    });
  }

  Walk& walk_;
  std::vector<Value> outside_;
  std::vector<size_t> places_;
};

Value as_condition(Value x) {
  expect(x.dtype() == DType::kBool, "the condition must be bool, not ", x.dtype());
  return make::reshape(x, {});
}

// A condition on sizes or settings picks its branch at import, in one import for each case.
Results either(const Call& call, Builder& builder, Value condition, make::Branch yes,
               make::Branch no) {
  if (!builder.depends_on_data(condition)) {
    return (builder.evaluate(condition, "the condition").to_ints()[0] != 0 ? yes : no)(builder);
  }
  const Passage passage(call);
  const auto lower = [&](make::Branch branch, Builder& region) {
    passage.rewind();
    return passage.with_states(branch(region));
  };
  Results results = make::branch(
      builder, condition, [&](Builder& region) { return lower(yes, region); },
      [&](Builder& region) { return lower(no, region); });
  return passage.without_states(std::move(results));
}

Results if_else(const Call& call) {
  const std::vector<Value> inputs = call.raw_inputs(1);
  return either(
      call, call.builder(), as_condition(call.raw(0)),
      [&](Builder& region) { return call.walk().lower(call.callee(0), region, inputs); },
      [&](Builder& region) { return call.walk().lower(call.callee(1), region, inputs); });
}

// Halves the branches from `first` to `last`. An index outside all of them means the last.
Results case_among(const Call& call, Builder& builder, Value index, size_t first, size_t last) {
  if (first == last) return call.walk().lower(call.callee(first), builder, call.raw_inputs(1));
  const size_t middle = (first + last) / 2;
  const Value early = make::binary(BinaryFn::kLessEqual, index,
                                   make::scalar(builder, DType::kU32, static_cast<double>(middle)));
  return either(
      call, builder, early,
      [&](Builder& region) { return case_among(call, region, index, first, middle); },
      [&](Builder& region) { return case_among(call, region, index, middle + 1, last); });
}

Results case_of(const Call& call) {
  expect(!call.node().callees.empty(), "it has no branches");
  const Value index = make::cast(make::reshape(call.indices(0), {}), DType::kU32);
  return case_among(call, call.builder(), index, 0, call.node().callees.size() - 1);
}

// The converter passes all that a body reads, weights and handles too. What the body hands on as it
// came is captured instead, so that it stays a constant, and is not copied on each trip.
Results while_loop(const Call& call) {
  Walk& walk = call.walk();
  const Subgraph& body = walk.model.subgraphs[call.callee(1)];
  const Results first = call.raw_inputs();
  expect(body.inputs.size() == first.size() && body.outputs.size() == first.size(), "it has ",
         first.size(), " inputs, but its body takes ", body.inputs.size(), " and gives ",
         body.outputs.size());
  const auto changing = [&](const Results& all) {
    Results some;
    for (size_t i = 0; i < all.size(); ++i) {
      if (body.inputs[i] != body.outputs[i]) some.push_back(all[i]);
    }
    return some;
  };
  const auto with_the_rest = [&](const Results& some) {
    Results all = first;
    for (size_t i = 0, next = 0; i < all.size(); ++i) {
      if (body.inputs[i] != body.outputs[i]) all[i] = some[next++];
    }
    return all;
  };
  const auto goes_on = [&](Builder& builder, const Results& all) {
    const Results results = walk.lower(call.callee(0), builder, all);
    expect(results.size() == 1, "its condition gives ", results.size(), " outputs");
    return as_condition(results[0]);
  };

  const Value starts = goes_on(call.builder(), first);
  const Passage passage(call);
  RandomStream* const outer_random = walk.random;
  std::optional<RandomStream> random;
  const auto make_trip = [&](const make::Trip& trip) {
    if (outer_random != nullptr) walk.random = &random.emplace(outer_random->in_trip(trip.number));
    const Results all = walk.lower(call.callee(1), trip.builder,
                                   with_the_rest(passage.without_states(trip.carried)));
    const Value condition = goes_on(trip.builder, all);
    return make::TripResults{passage.with_states(changing(all)), {}, condition};
  };
  Results last = make::loop(call.builder(), make::size(call.builder(), INT64_MAX), starts,
                            passage.with_states(changing(first)), make_trip);
  walk.random = outer_random;
  return with_the_rest(passage.without_states(std::move(last)));
}

// Its name and attributes only say what the decomposition does.
Results composite(const Call& call) {
  return call.walk().lower(call.callee(0), call.builder(), call.raw_inputs());
}

// ---- Variables

size_t own_resource(const Call& call) {
  const auto found = call.walk().resources.of_node.find(&call.node());
  expect(found != call.walk().resources.of_node.end(), "its outputs or options are missing");
  return found->second;
}

size_t handled_resource(const Call& call) {
  const TensorInfo& tensor = call.input_info(0);
  expect(tensor.kind == TensorInfo::Kind::kResource, "tensor ", quote(tensor.name),
         " is not a handle");
  const int64_t index = call.known_int(0, "which variable it means");
  expect(index >= 0 && index < std::ssize(call.walk().resources.all), "tensor ", quote(tensor.name),
         " is the handle of no variable");
  return static_cast<size_t>(index);
}

// Null for one that never changes.
Value* resource_state(const Call& call, size_t index) {
  Walk& walk = call.walk();
  const Resource& resource = walk.resources.all[index];
  if (!resource.initial) {
    fail(Code::kUnsupported, "nothing gives variable ", quote(resource.name), " a first value");
  }
  for (size_t i = 0; i < walk.states.size(); ++i) {
    if (walk.states[i].resource == index) return &walk.state_values[i];
  }
  return nullptr;
}

Value resource_value(const Call& call, size_t index) {
  Builder& builder = call.builder();
  const Value* state = resource_state(call, index);
  if (state == nullptr) return builder.add_constant(call.walk().resources.all[index].initial);
  const Value value = builder.capture(*state);
  if (builder.depends_on_data(value)) return value;
  // A small integer would count as a setting, and each of a counter's values would cost an import.
  // What has been through a loop is data, even if the loop makes no trip.
  return make::loop(builder, make::size(builder, 0), {}, {&value, 1},
                    [](const make::Trip& trip) { return make::TripResults{trip.carried}; })[0];
}

void set_resource(const Call& call, size_t index, Value value) {
  const Resource& resource = call.walk().resources.all[index];
  Value* state = resource_state(call, index);
  expect(state != nullptr, "only an initializer may assign variable ", quote(resource.name));
  const Type type{resource.initial->dtype(), to_shape(resource.initial->shape())};
  if (value.dtype() != type.dtype || value.rank() != type.rank() ||
      (constant_dims(value.shape()) && value.type() != type)) {
    fail(Code::kUnsupported, "variable ", quote(resource.name), " changes from ", type, " to ",
         value.type());
  }
  for (int axis = 0; axis < type.rank(); ++axis) {
    value.builder().require_equal(value.size(axis), type.shape[axis],
                                  "a variable cannot change its shape");
  }
  *state = make::reshape(value, type.shape);
}

Results var_handle(const Call& call) {
  return {make::size(call.builder(), static_cast<int64_t>(own_resource(call)))};
}

Results read_variable(const Call& call) { return {resource_value(call, handled_resource(call))}; }

Results assign_variable(const Call& call) {
  set_resource(call, handled_resource(call), call.raw(1));
  return {};
}

Results call_once(const Call& call) {
  const size_t flag = own_resource(call);
  return either(
      call, call.builder(), resource_value(call, flag), [](Builder&) { return Results(); },
      [&](Builder& region) {
        call.walk().lower(call.callee(0), region, {});
        set_resource(call, flag, make::scalar(region, DType::kBool, 1));
        return Results();
      });
}

constexpr Operator kControlOperators[] = {
    {"ASSIGN_VARIABLE", assign_variable, 2},
    {"CALL_ONCE", call_once, 0, 103, 1},
    {"IF", if_else, kAnyNumber, 92, 2, Complex::kWhole},
    {"READ_VARIABLE", read_variable, 1},
    {"STABLEHLO_CASE", case_of, kAnyNumber, kOptions2 + 23, 1},
    {"STABLEHLO_COMPOSITE", composite, kAnyNumber, kOptions2 + 21, 5, Complex::kWhole},
    {"STABLEHLO_WHILE", while_loop, kAnyNumber, kOptions2 + 15, 2},
    {"VAR_HANDLE", var_handle, 0, 111, 2},
    {"WHILE", while_loop, kAnyNumber, 93, 2, Complex::kWhole},
};

}  // namespace

std::span<const Operator> control_operators() { return kControlOperators; }

}  // namespace twite::tflite
