// RNN, GRU and LSTM. The inputs of all steps go through one matmul, and a loop does the rest.

#include "formats/aten/algebra.h"
#include "graph/flow.h"

namespace twite::aten {
namespace {

// From the projected input, the projected first state, and the states, to the next states.
using CellStep = Results (*)(Value input, Value past, std::span<const Value> states);

Value gate_of(Value gates, Value state, int which) {
  return make::slice(gates, -1, state.size(-1) * which, state.size(-1));
}

Value sigmoid_of(Value x) { return make::map(x, UnaryFn::kSigmoid); }
Value tanh_of(Value x) { return make::map(x, UnaryFn::kTanh); }

Results tanh_step(Value input, Value past, std::span<const Value> /*states*/) {
  return {tanh_of(input + past)};
}
Results relu_step(Value input, Value past, std::span<const Value> /*states*/) {
  return {clipped(input + past, 0, kInf)};
}

Results gru_step(Value input, Value past, std::span<const Value> states) {
  const Value h = states[0];
  const Value both = sigmoid_of(make::slice(input, -1, 0, h.size(-1) * 2) +
                                make::slice(past, -1, 0, h.size(-1) * 2));
  const Value candidate = tanh_of(gate_of(input, h, 2) + gate_of(both, h, 0) * gate_of(past, h, 2));
  return {candidate + gate_of(both, h, 1) * (h - candidate)};
}

Results lstm_step(Value input, Value past, std::span<const Value> states) {
  const Value gates = input + past;
  const auto gate = [&](int which) { return gate_of(gates, states[1], which); };
  const Value memory = sigmoid_of(gate(1)) * states[1] + sigmoid_of(gate(0)) * tanh_of(gate(2));
  return {sigmoid_of(gate(3)) * tanh_of(memory), memory};
}

template <CellStep Step>
std::vector<Value> first_states(const Call& call) {
  if (Step != lstm_step) return {call.tensor("hx")};
  std::vector<Value> states = call.tensors("hx");
  expect(states.size() == 2, "an LSTM has 2 states, not ", states.size());
  return states;
}

template <CellStep Step>
Results recurrent_cell(const Call& call) {
  const std::vector<Value> states = first_states<Step>(call);
  return Step(affine(call.self(), call.tensor("w_ih"), call.optional_tensor("b_ih")),
              affine(states[0], call.tensor("w_hh"), call.optional_tensor("b_hh")), states);
}

// x is [steps, batch, features]. The weights are those of the input and of the state, maybe their
// biases, and maybe a projection. Gives the last states, and then the outputs of all steps.
Results run_steps(CellStep step, Value x, std::span<const Value> weights,
                  std::span<const Value> states, bool backwards) {
  const bool biased = weights.size() >= 4;
  const Size steps = x.size(0);
  const Value projected = affine(x, weights[0], biased ? weights[2] : Value());
  Results results = make::loop(
      x.builder(), make::size(x.builder(), steps), {}, states, [&](const make::Trip& trip) {
        const Value time =
            backwards ? make::size(trip.builder, steps - 1) - trip.number : trip.number;
        const Value past = affine(trip.carried[0], weights[1], biased ? weights[3] : Value());
        Results next = step(make::gather(projected, time, 0), past, trip.carried);
        if (weights.size() % 2 == 1) next[0] = affine(next[0], weights.back(), {});
        return make::TripResults{next, {next[0]}};
      });
  if (backwards) results.back() = make::slice(results.back(), 0, steps - 1, steps, -1);
  return results;
}

template <CellStep Step>
Results recurrent_layers(const Call& call) {
  const int64_t layers = call.integer("num_layers");
  const op::Dropout dropout{call.share("dropout")};
  const auto swap_layout = [&](Value v) {
    return call.flag("batch_first") ? make::move_axis(v, 0, 1) : v;
  };
  const std::vector<Value> first = first_states<Step>(call);
  const std::vector<Value> weights = call.tensors("params");
  const int directions = call.flag("bidirectional") ? 2 : 1;
  const bool projects = first.back().size(-1) != first[0].size(-1);
  const size_t each = (call.flag("has_biases") ? 4 : 2) + (projects ? 1 : 0);
  expect(layers >= 1 && layers <= std::ssize(weights) &&
             weights.size() == each * directions * static_cast<size_t>(layers),
         "it has ", weights.size(), " weights for ", layers, " layers");

  Value x = swap_layout(call.tensor("input", 3, 3));
  std::vector<std::vector<Value>> last(first.size());
  for (int64_t layer = 0; layer < layers; ++layer) {
    if (layer > 0 && dropout.share != 0) {
      x = call.flag("train") ? call.builder().add(dropout, {x, call.random_key()})
                             : call.builder().add(dropout, {x});
    }
    std::vector<Value> outputs;
    for (int direction = 0; direction < directions; ++direction) {
      const int64_t index = layer * directions + direction;
      std::vector<Value> states = first;
      for (Value& state : states)
        state = make::reshape(make::slice(state, 0, index, 1), {x.size(1), state.size(-1)});
      const Results results =
          run_steps(Step, x, std::span(weights).subspan(static_cast<size_t>(index) * each, each),
                    states, direction == 1);
      for (size_t i = 0; i < last.size(); ++i) last[i].push_back(make::unsqueeze(results[i], {0}));
      outputs.push_back(results.back());
    }
    x = make::concat(outputs, 2);
  }
  Results results{swap_layout(x)};
  for (const std::vector<Value>& states : last) results.push_back(make::concat(states, 0));
  return results;
}

constexpr const char* kCellArguments = "input hx w_ih w_hh b_ih=None b_hh=None";
constexpr const char* kLayerArguments =
    "input hx params has_biases num_layers dropout train bidirectional batch_first";

constexpr Operator kRecurrentOperators[] = {
    {"gru.input", recurrent_layers<gru_step>, kLayerArguments},
    {"gru_cell", recurrent_cell<gru_step>, kCellArguments},
    {"lstm.input", recurrent_layers<lstm_step>, kLayerArguments},
    {"lstm_cell", recurrent_cell<lstm_step>, kCellArguments},
    {"rnn_relu.input", recurrent_layers<relu_step>, kLayerArguments},
    {"rnn_relu_cell", recurrent_cell<relu_step>, kCellArguments},
    {"rnn_tanh.input", recurrent_layers<tanh_step>, kLayerArguments},
    {"rnn_tanh_cell", recurrent_cell<tanh_step>, kCellArguments},
};

}  // namespace

std::span<const Operator> recurrent_operators() { return kRecurrentOperators; }

}  // namespace twite::aten
