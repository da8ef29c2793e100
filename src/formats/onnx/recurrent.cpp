// RNN, GRU and LSTM. The inputs of all steps go through one matmul, and a loop does the rest.
#include <algorithm>
#include <limits>

#include "formats/onnx/call.h"
#include "graph/flow.h"

namespace twite::onnx {
namespace {

enum Input : size_t { kX, kWeights, kRecurrence, kBias, kLengths, kFirstState, kPeepholes = 7 };

// ---- Activations

struct ActivationRow {
  const char* name;
  Value (*apply)(Value x, float alpha, float beta);
  int parameters = 0;
  float alpha = 0;
  float beta = 0;
};

template <UnaryFn Fn>
Value plain(Value x, float alpha, float beta) {
  return make::map(x, Fn, alpha, beta);
}

Value affine(Value x, float alpha, float beta) { return x * alpha + beta; }

Value scaled_tanh(Value x, float alpha, float beta) {
  return make::map(x * beta, UnaryFn::kTanh) * alpha;
}

Value softsign(Value x, float /*alpha*/, float /*beta*/) {
  return x / (make::map(x, UnaryFn::kAbs) + 1);
}

Value thresholded_relu(Value x, float alpha, float /*beta*/) {
  const Value below = make::binary(BinaryFn::kLess, x, make::scalar_like(x, alpha));
  return make::select(below, make::scalar_like(x, 0), x);
}

constexpr ActivationRow kActivations[] = {
    {"Affine", affine, 2, 1, 0},
    {"Elu", plain<UnaryFn::kElu>, 1, 1},
    {"HardSigmoid", plain<UnaryFn::kHardSigmoid>, 2, 0.2F, 0.5F},
    {"LeakyRelu", plain<UnaryFn::kLeakyRelu>, 1, 0.01F},
    {"Relu", plain<UnaryFn::kClamp>, 0, 0, std::numeric_limits<float>::infinity()},
    {"ScaledTanh", scaled_tanh, 2, 1, 1},
    {"Sigmoid", plain<UnaryFn::kSigmoid>},
    {"Softplus", plain<UnaryFn::kSoftplus>},
    {"Softsign", softsign},
    {"Tanh", plain<UnaryFn::kTanh>},
    {"ThresholdedRelu", thresholded_relu, 1, 1},
};

bool same_but_for_case(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return (x | ' ') == (y | ' '); });
}

// The node's activations, for all directions. Each takes the next alpha and beta, if it has any.
std::vector<ActivationRow> activations_of(const Call& call, std::span<const char* const> defaults,
                                          int directions) {
  std::vector<std::string> names = call.texts("activations");
  if (names.empty()) {
    for (int i = 0; i < directions; ++i)
      names.insert(names.end(), defaults.begin(), defaults.end());
  }
  expect(names.size() >= defaults.size() * directions, "attribute activations is too short");
  const std::vector<float> alphas = call.reals("activation_alpha");
  const std::vector<float> betas = call.reals("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<ActivationRow> rows;
  for (const std::string& name : names) {
    const auto* found =
        std::find_if(std::begin(kActivations), std::end(kActivations),
                     [&](const auto& row) { return same_but_for_case(row.name, name); });
    if (found == std::end(kActivations)) fail(Code::kUnsupported, "the activation ", quote(name));
    ActivationRow& row = rows.emplace_back(*found);
    if (row.parameters >= 1 && alpha != alphas.end()) row.alpha = *alpha++;
    if (row.parameters >= 2 && beta != betas.end()) row.beta = *beta++;
  }
  return rows;
}

// ---- Cells

// One direction of a node, in one builder. Weights are cut there, so that in a loop's body they
// are still constants that a backend can pack.
struct Direction {
  const Call& call;
  Builder& builder;
  int index;
  Size hidden;
  std::span<const ActivationRow> activations;

  // `count` gates of an input whose second axis has `hidden` entries for each.
  Value gates_of(Input input, int first, int count) const {
    const Value own = make::slice(builder.capture(call.input(input)), 0, index, 1);
    return make::squeeze(make::slice(own, 1, hidden * first, hidden * count), {0});
  }
  Value times(Value x, Input weights, int first, int count) const {
    return builder.add(op::MatMul{.transpose_b = true}, {x, gates_of(weights, first, count)});
  }
  Value gate(Value gates, int which, int count = 1) const {
    return make::slice(gates, -1, hidden * which, hidden * count);
  }
  Value activate(size_t which, Value x) const {
    return activations[which].apply(x, activations[which].alpha, activations[which].beta);
  }
  Value activate_clipped(size_t which, Value x) const {
    if (call.has("clip")) x = make::map(x, UnaryFn::kClamp, -call.real("clip"), call.real("clip"));
    return activate(which, x);
  }
};

// From the step's projected input, with its biases, and the states, to the next states.
using Step = std::vector<Value> (*)(const Direction& cell, Value x, std::span<const Value> states);

std::vector<Value> rnn_step(const Direction& cell, Value x, std::span<const Value> states) {
  return {cell.activate_clipped(0, x + cell.times(states[0], kRecurrence, 0, 1))};
}

std::vector<Value> gru_step(const Direction& cell, Value x, std::span<const Value> states) {
  const Value h = states[0];
  const Value both =
      cell.activate_clipped(0, cell.gate(x, 0, 2) + cell.times(h, kRecurrence, 0, 2));
  const Value update = cell.gate(both, 0);
  const Value reset = cell.gate(both, 1);
  const bool reset_last = cell.call.flag("linear_before_reset");
  Value past = cell.times(reset_last ? h : reset * h, kRecurrence, 2, 1);
  if (cell.call.optional_input(kBias)) past = past + cell.gates_of(kBias, 5, 1);
  const Value candidate =
      cell.activate_clipped(1, cell.gate(x, 2) + (reset_last ? reset * past : past));
  return {candidate + update * (h - candidate)};
}

std::vector<Value> lstm_step(const Direction& cell, Value x, std::span<const Value> states) {
  const Value gates = x + cell.times(states[0], kRecurrence, 0, 4);
  const auto gate = [&](int which, Value memory) {
    Value sum = cell.gate(gates, which);
    if (cell.call.optional_input(kPeepholes))
      sum = sum + cell.gates_of(kPeepholes, which, 1) * memory;
    return cell.activate_clipped(0, sum);
  };
  const Value input = gate(0, states[1]);
  const Value forget =
      cell.call.flag("input_forget") ? make::scalar_like(input, 1) - input : gate(2, states[1]);
  const Value memory = forget * states[1] + input * cell.activate_clipped(1, cell.gate(gates, 3));
  return {gate(1, memory) * cell.activate(2, memory), memory};
}

struct Cell {
  Step step;
  int gates;
  int early_biases;  // How many gates' recurrent biases can be added before the loop.
  size_t states;
  std::vector<const char*> activations;
};

// ---- The layer

// x is [steps, batch, features]. Gives the outputs [steps, batch, hidden], and the last states.
Results run_direction(const Cell& cell, const Direction& outer, Value x,
                      std::span<const Value> states, bool backwards) {
  const Call& call = outer.call;
  const Size steps = x.size(0);
  Value projected = outer.times(x, kWeights, 0, cell.gates);
  if (call.optional_input(kBias)) {
    const op::Pad pad{
        op::Pad::Mode::kConstant, {0}, {outer.hidden * (cell.gates - cell.early_biases)}};
    const Value early = outer.builder.add(
        pad, {outer.gates_of(kBias, cell.gates, cell.early_biases), make::scalar_like(x, 0)});
    projected = projected + (outer.gates_of(kBias, 0, cell.gates) + early);
  }
  Value lengths = call.optional_input(kLengths);
  if (lengths) lengths = make::reshape(make::cast(lengths, DType::kI64), {x.size(1), 1});

  Results results = make::loop(
      outer.builder, make::size(outer.builder, steps), {}, states, [&](const make::Trip& trip) {
        const Direction inner{call, trip.builder, outer.index, outer.hidden, outer.activations};
        const Value time =
            backwards ? make::size(trip.builder, steps - 1) - trip.number : trip.number;
        std::vector<Value> next = cell.step(inner, make::gather(projected, time, 0), trip.carried);
        Value output = next[0];
        if (lengths) {
          const Value running = make::binary(BinaryFn::kLess, time, lengths);
          output = make::select(running, output, make::scalar_like(output, 0));
          for (size_t i = 0; i < next.size(); ++i) {
            next[i] = make::select(running, next[i], trip.carried[i]);
          }
        }
        return make::TripResults{next, {output}};
      });
  if (lengths) {  // As in ONNX Runtime, an empty sequence ends in zeros and not in its first state.
    const Value any = make::binary(BinaryFn::kLess, make::size(outer.builder, 0), lengths);
    for (size_t i = 0; i < states.size(); ++i) {
      results[i] = make::select(any, results[i], make::scalar_like(x, 0));
    }
  }
  std::rotate(results.begin(), results.end() - 1, results.end());
  if (backwards) results[0] = make::slice(results[0], 0, steps - 1, steps, -1);
  return results;
}

void require_shape(const Call& call, size_t index, const Shape& shape) {
  if (!call.optional_input(index)) return;
  const auto rank = static_cast<int>(shape.size());
  const Value value = call.input(index, rank, rank);
  in_context(
      [&] { return str("its input ", index, " is ", value.type(), ", but must be ", list(shape)); },
      [&] {
        for (int i = 0; i < rank; ++i) {
          call.builder().require_equal(value.size(i), shape[i], "a weight or a state does not fit");
        }
      });
}

Results layer(const Call& call, const Cell& cell) {
  const bool batch_first = call.flag("layout");
  const auto swap_layout = [&](Value v) { return batch_first ? make::move_axis(v, 0, 1) : v; };
  const Value x = swap_layout(call.input(kX, 3, 3));
  const Size batch = x.size(1);
  const Size hidden =
      call.has("hidden_size") ? call.integer("hidden_size") : call.input(kRecurrence).size(-1);
  const std::string_view way = call.text("direction", "forward");
  const int directions = way == "bidirectional" ? 2 : 1;
  require_shape(call, kWeights, {directions, hidden * cell.gates, x.size(2)});
  require_shape(call, kRecurrence, {directions, hidden * cell.gates, hidden});
  require_shape(call, kBias, {directions, hidden * cell.gates * 2});
  require_shape(call, kPeepholes, {directions, hidden * 3});

  std::vector<Value> first_states;
  for (size_t i = kFirstState; i < kFirstState + cell.states; ++i) {
    require_shape(
        call, i, batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden});
    first_states.push_back(call.optional_input(i) ? swap_layout(call.input(i))
                                                  : make::broadcast(make::scalar_like(x, 0),
                                                                    {directions, batch, hidden}));
  }

  const std::vector<ActivationRow> activations = activations_of(call, cell.activations, directions);
  std::vector<std::vector<Value>> parts(1 + cell.states);
  for (int i = 0; i < directions; ++i) {
    const Direction direction{call, call.builder(), i, hidden,
                              std::span(activations).subspan(i * cell.activations.size())};
    std::vector<Value> states;
    states.reserve(first_states.size());
    for (Value state : first_states) {
      states.push_back(make::reshape(make::slice(state, 0, i, 1), {batch, hidden}));
    }
    const Results results = run_direction(cell, direction, x, states, i == 1 || way == "reverse");
    for (size_t k = 0; k < parts.size(); ++k) parts[k].push_back(make::unsqueeze(results[k], {-3}));
  }

  Results results;
  for (const std::vector<Value>& part : parts) {
    const Value joined = make::concat(part, -3);
    results.push_back(batch_first ? make::move_axis(joined, -2, 0) : joined);
  }
  return results;
}

Results rnn(const Call& call) { return layer(call, {rnn_step, 1, 1, 1, {"Tanh"}}); }
Results gru(const Call& call) { return layer(call, {gru_step, 3, 2, 1, {"Sigmoid", "Tanh"}}); }
Results lstm(const Call& call) {
  return layer(call, {lstm_step, 4, 4, 2, {"Sigmoid", "Tanh", "Tanh"}});
}

constexpr Operator kRecurrentOperators[] = {
    {"GRU", gru, 6,
     "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional "
     "hidden_size layout=0|1 linear_before_reset"},
    {"LSTM", lstm, 8,
     "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional "
     "hidden_size input_forget layout=0|1"},
    {"RNN", rnn, 6,
     "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional "
     "hidden_size layout=0|1"},
};

}  // namespace

std::span<const Operator> recurrent_operators() { return kRecurrentOperators; }

}  // namespace twite::onnx
