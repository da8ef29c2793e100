// RecurrentNetwork, which runs a step net along the first axis, and the cells that go in one.
#include <unordered_map>

#include "formats/caffe2/call.h"
#include "formats/lowering/along_axis.h"
#include "formats/lowering/formulas.h"
#include "graph/flow.h"

namespace twite::caffe2 {
namespace {

// The step net's blobs. The latest of a name counts.
class StepBlobs {
 public:
  void set(std::string_view name, Value value) {
    places_[name] = values_.size();
    values_.push_back(value);
  }

  Value operator[](std::string_view name) const {
    const auto found = places_.find(name);
    expect(found != places_.end() && values_[found->second], "the step net has no blob ",
           quote(name));
    return values_[found->second];
  }

 private:
  std::unordered_map<std::string_view, size_t> places_;
  std::vector<Value> values_;
};

size_t place_of(const std::string& name, const std::vector<std::string>& names) {
  size_t place = 0;
  while (place < names.size() && names[place] != name) ++place;
  return place;
}

// A link shows the step net one row of a state or of an input. The next row of a state, at offset
// 1, is what the step leaves there. The rows keep their first axis.
make::TripResults take_step(const Call& call, const Net& net, const make::Trip& trip) {
  const std::vector<std::string>& states = call.op.texts("recurrent_states");
  const std::vector<std::string>& inner = call.op.texts("link_internal");
  const std::vector<std::string>& outer = call.op.texts("link_external");
  const std::vector<int64_t>& offsets = call.op.integers("link_offset");
  expect(outer.size() == inner.size() && offsets.size() == inner.size(),
         "its links do not pair up");

  StepBlobs blobs;
  for (size_t i = 0; i < call.inputs.size(); ++i) blobs.set(call.op.inputs[i], call.inputs[i]);
  const Value row = make::reshape(trip.number, {1});
  blobs.set(call.op.text("timestep", "timestep"), make::cast(row, DType::kI32));
  for (size_t i = 0; i < inner.size(); ++i) {
    if (offsets[i] != 0) continue;
    const size_t state = place_of(outer[i], states);
    blobs.set(inner[i],
              state < states.size() ? trip.carried[state] : make::gather(blobs[outer[i]], row, 0));
  }
  for (const OpDef& op : net.ops) {
    std::vector<Value> inputs;
    for (const std::string& name : op.inputs) inputs.push_back(trip.builder.capture(blobs[name]));
    const std::vector<Value> outputs = lower(trip.builder, op, find_form(op.type), inputs);
    for (size_t i = 0; i < outputs.size(); ++i) blobs.set(op.outputs[i], outputs[i]);
  }
  make::TripResults results{trip.carried};
  for (size_t i = 0; i < inner.size(); ++i) {
    if (offsets[i] == 0) continue;
    const size_t state = place_of(outer[i], states);
    expect(state < states.size(), "the step net writes ", quote(outer[i]), ", which is no state");
    results.carried[state] = make::reshape(blobs[inner[i]], trip.carried[state].shape());
  }
  for (const Value state : results.carried) results.items.push_back(make::squeeze(state, {0}));
  return results;
}

Value recurrent_network(Call& call) {
  const Value x = call.input(0, 2);
  const Argument* step = call.op.find("step_net");
  const std::vector<std::string>& states = call.op.texts("recurrent_states");
  std::vector<Value> first;
  for (const int64_t index : call.op.integers("initial_recurrent_state_ids")) {
    const Value state = call.input(static_cast<size_t>(index), 1);
    first.push_back(make::broadcast(state, {1, x.size(1), state.size(-1)}));
  }
  expect(step != nullptr && first.size() == states.size(), "it lacks its step net or a state");
  const std::vector<Value> results =
      make::loop(call.builder, make::size(call.builder, x.size(0)), {}, first,
                 [&](const make::Trip& trip) { return take_step(call, *step->net, trip); });

  // Each output is a state's rows from the second on, or its last row.
  const std::vector<std::string>& sources = call.op.texts("alias_src");
  const std::vector<int64_t>& offsets = call.op.integers("alias_offset");
  for (const std::string& output : call.op.outputs) {
    const size_t alias = place_of(output, call.op.texts("alias_dst"));
    const bool is_alias = alias < sources.size() && alias < offsets.size();
    const size_t state = is_alias ? place_of(sources[alias], states) : states.size();
    call.later.push_back(state == states.size()
                             ? Value()
                             : results[state + (offsets[alias] == 1 ? states.size() : 0)]);
  }
  const Value result = call.later[0];
  call.later.erase(call.later.begin());
  return result;
}

// Where a sequence has ended, a state stays or is dropped. The lengths and the step come last.
Value unless_ended(const Call& call, Value next, Value before) {
  if (call.op.integer("sequence_lengths", 1) == 0) return next;
  const size_t last = call.inputs.size() - 1;
  const Value goes_on =
      make::binary(BinaryFn::kLess, call.input(last), make::along_axis(call.input(last - 1), 1, 3));
  return make::select(goes_on, next,
                      call.flag("drop_states") ? make::scalar_like(next, 0) : before);
}

Value gate(Value gates, int64_t which, Value state, UnaryFn fn, float bias = 0) {
  const Value sum = make::slice(gates, 2, state.size(2) * which, state.size(2));
  return make::map(bias == 0 ? sum : sum + bias, fn);
}

Value lstm_unit(Call& call) {
  using enum UnaryFn;
  const Value before = call.input(1);
  const Value gates = call.input(2);
  const Value kept = gate(gates, 1, before, kSigmoid, call.op.real("forget_bias", 0)) * before;
  const Value cell = kept + gate(gates, 0, before, kSigmoid) * gate(gates, 3, before, kTanh);
  call.later = {unless_ended(call, cell, before)};
  return unless_ended(call, gate(gates, 2, before, kSigmoid) * make::map(cell, kTanh),
                      call.input(0));
}

Value gru_unit(Call& call) {
  const Value before = call.input(0);
  const Value kept = gate(call.input(1), 1, before, UnaryFn::kSigmoid);
  const Value fresh = gate(call.input(1), 2, before, UnaryFn::kTanh);
  return unless_ended(call, fresh + (before - fresh) * kept, before);
}

Value reverse_sequences(Call& call) {
  return lowering::reversed_prefixes(call.input(0, 3), call.input(1), 1, 0);
}

Value pad_sequences(Call& call) {
  const Value x = call.input(0, 3);
  const Value lengths = make::along_axis(make::cast(call.input(1), DType::kI64), 1, x.rank());
  const Value step = lowering::positions(call.builder, x.size(0), 0, x.rank());
  return make::select(make::binary(BinaryFn::kLess, step, lengths), x, make::scalar_like(x, 0));
}

constexpr Operator kRecurrentOperators[] = {
    {"GRUUnit", gru_unit, 4, 0, "drop_states forget_bias sequence_lengths"},
    {"LSTMUnit", lstm_unit, 5, 0, "drop_states forget_bias sequence_lengths"},
    // The arguments from backward_link_external on serve Caffe2's own training and scheduling.
    {"RecurrentNetwork", recurrent_network, kAnyNumber, kProduct | kScratch,
     "alias_dst alias_offset=1|-1 alias_src initial_recurrent_state_ids link_external "
     "link_internal link_offset=0|1 link_window=1 recurrent_states step_net timestep "
     "backward_link_external backward_link_internal backward_link_offset backward_step_net "
     "enable_rnn_executor num_workspaces outputs_with_grads param param_grads "
     "recompute_blobs_on_backward"},
    {"ReversePackedSegs", reverse_sequences, 2, kKeepsAxes},
    {"VariableLengthSequencePadding", pad_sequences, 2},
};

}  // namespace

std::span<const Operator> recurrent_operators() { return kRecurrentOperators; }

}  // namespace twite::caffe2
