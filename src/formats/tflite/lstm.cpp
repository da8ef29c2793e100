#include "formats/tflite/lstm.h"

#include <array>

namespace twite::tflite {
namespace {

Value clipped_to(Value x, float limit) {
  return limit > 0 ? make::map(x, UnaryFn::kClamp, -limit, limit) : x;
}

// From x [steps, batch, features] to the outputs of all steps.
Value float_lstm(const Lstm& lstm, int asymmetric_field, Value x, Value auxiliary = {},
                 bool backwards = false) {
  const Call& call = lstm.call;
  const LstmLayout& layout = lstm.layout;
  const Products times(call, layout.weights + kForgetGate, asymmetric_field);
  const auto joined = [&](size_t first) { return lstm.joined(first, recurrent_weights); };
  Value all = times(x, joined(layout.weights), lstm.normalizes ? Value() : joined(layout.biases()));
  if (auxiliary) all = all + times(auxiliary, joined(layout.auxiliary_weights));
  const Value recurrent = joined(layout.recurrent());

  return lstm.run(all, backwards, [&](Value from_input, const Results& past) {
    Value cell = past[1];
    // Diagonal recurrent weights are vectors.
    const Value sums = (recurrent.rank() == 2
                            ? times(past[0], recurrent)
                            : make::concat(Results(4 - lstm.first_gate, past[0]), 1) * recurrent) +
                       from_input;
    const auto opening = [&](Gate gate) {
      Value sum = lstm.part_of(sums, gate);
      if (lstm.has_peephole(gate))
        sum = sum + cell * recurrent_weights(call, layout.peephole(gate));
      if (lstm.normalizes) sum = lstm.normalized(sum, gate);
      return gate == kCellGate ? activated(sum, call.choice(0)) : make::map(sum, UnaryFn::kSigmoid);
    };
    const Value kept = opening(kForgetGate);
    const Value taken =
        lstm.first_gate == kInputGate ? opening(kInputGate) : make::scalar_like(kept, 1) - kept;
    cell = clipped_to(kept * cell + taken * opening(kCellGate), call.real(1));
    Value output = opening(kOutputGate) * activated(cell, call.choice(0));
    if (lstm.projects()) {
      output = clipped_to(times(output, recurrent_weights(call, layout.projection()),
                                call.optional_input(layout.projection() + 1)),
                          call.real(2));
    }
    return Results{output, cell};
  });
}

Value one_direction(const Call& call, Value stored) {
  const Lstm lstm(call, {});
  return is_float(stored.dtype()) ? float_lstm(lstm, 4, stored) : integer_lstm(lstm, stored);
}

// One matrix serves the input and the last output, and the gates have another order.
Results basic_lstm(const Call& call) {
  expect(call.choice(0) == 4 && call.real(1) == 0 && call.real(2) == 0,
         "the basic kernel needs the activation TANH, and no clipping");
  const Value both = make::concat(std::array{call.floats(0, 2), call.floats(1, 2)}, -1);
  const Value exact = Products(call, 2, 4)(both, call.floats(2, 2, 2), call.floats(3, 1, 1));
  const Value stored = to_stored(call.output_info(3), exact);
  const Value sums = to_real(call.output_info(3), stored);
  const Value past = call.floats(4, 2);
  const auto gate = [&](int place, UnaryFn fn) {
    return make::map(make::slice(sums, -1, past.size(-1) * place, past.size(-1)), fn);
  };
  const Value cell =
      gate(0, UnaryFn::kSigmoid) * gate(1, UnaryFn::kTanh) + gate(2, UnaryFn::kSigmoid) * past;
  const Value output = gate(3, UnaryFn::kSigmoid) * make::map(cell, UnaryFn::kTanh);
  if (call.input_info(1).is_variable) call.assign(1, output);
  if (call.input_info(4).is_variable) call.assign(4, cell);
  return {output, cell, both, stored};
}

Results lstm_cell(const Call& call) {
  if (call.choice(3) == 1) return basic_lstm(call);
  if (call.choice(3) != 0) fail(Code::kUnsupported, "kernel_type ", call.choice(3));
  const Value x = call.raw(0, 2, 3);
  const Value y = one_direction(call, make::with_rank(x, 3));
  return {x.rank() == 2 ? make::squeeze(y, {0}) : y};
}

Results lstm_sequence(const Call& call) {
  const Value x = time_first(call.raw(0, 3, 3), call.flag(3));
  return {time_first(one_direction(call, x), call.flag(3))};
}

Results bidirectional_lstm(const Call& call) {
  constexpr LstmLayout kLayouts[] = {{1, 35, 0, 40}, {18, 37, 0, 44}};
  return both_directions(call, {39, call.has_input(41), call.flag(4, true), call.flag(3)},
                         [&](Value x, Value auxiliary, bool backwards) {
                           return float_lstm({call, kLayouts[backwards ? 1 : 0]}, 5, x, auxiliary,
                                             backwards);
                         });
}

constexpr Operator kLstmOperators[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional_lstm, 48, 69, 6},
    {"LSTM", lstm_cell, 24, 14, 5},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", lstm_sequence, 24, 71, 6},
};

}  // namespace

Lstm::Lstm(const Call& node, const LstmLayout& places)
    : call(node),
      layout(places),
      first_gate(call.has_input(layout.weights) ? kInputGate : kForgetGate),
      cells(call.raw(layout.weights + kForgetGate, 2, 2).size(0)),
      normalizes(layout.norms != 0 && call.has_input(layout.norms + kForgetGate)) {
  expect(call.real(1) >= 0 && call.real(2) >= 0, "its cell_clip or proj_clip is negative");
}

Value Lstm::joined(size_t first, Value (*read)(const Call&, size_t)) const {
  std::vector<Value> parts;
  for (size_t gate = first_gate; gate <= kOutputGate; ++gate) {
    parts.push_back(read(call, first + gate));
    call.builder().require_equal(parts.back().size(0), cells, "the gates differ in size");
  }
  return make::concat(parts, 0);
}

Value Lstm::part_of(Value sums, Gate gate) const {
  return make::slice(sums, 1, cells * (gate - first_gate), cells);
}

Value Lstm::normalized(Value sum, Gate gate) const {
  constexpr float kEpsilon = 1e-8F;
  return sum.builder().add(op::Normalize{{1}, kEpsilon}, {sum}) *
             call.floats(layout.norms + gate, 1, 1) +
         call.floats(layout.biases() + gate, 1, 1);
}

Value Lstm::run(Value sums, bool backwards, RecurrentStep step) const {
  const size_t state = layout.output_state;
  const Size batch = sums.size(1);
  const Size outputs = projects() ? call.raw(layout.projection(), 2, 2).size(0) : cells;
  const Results first{make::reshape(call.raw(state), {batch, outputs}),
                      make::reshape(make::cast(call.raw(state + 1), sums.dtype()), {batch, cells})};
  const Results last = over_time(sums, first, backwards, step);
  for (size_t i = 0; i < 2; ++i) {
    const Value stored = call.raw(state + i);
    call.assign(state + i, make::reshape(make::cast(last[i], stored.dtype()), stored.shape()));
  }
  return last[2];
}

std::span<const Operator> lstm_operators() { return kLstmOperators; }

}  // namespace twite::tflite
