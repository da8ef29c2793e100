// The fused LSTMs. The gates' weights are joined, so that all steps' inputs take one product, and
// each step one more. An integer LSTM has integer products, and floats between them that are
// rounded and limited where LiteRT's 16-bit numbers are.
#include <algorithm>
#include <array>
#include <cmath>

#include "formats/tflite/sequence.h"

namespace twite::tflite {
namespace {

enum Gate : uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate };

constexpr float kInt16Limit = 32767;
constexpr float kGateStep = 0x1p-12F;  // Of the 16-bit sums that an integer LSTM's gates take.

Value within(Value x, float limit) { return make::map(x, UnaryFn::kClamp, -limit, limit); }

// Where a direction's operands start among the inputs. Those of the gates come in the gates' order.
struct LstmLayout {
  size_t weights = 1;
  size_t output_state = 18;  // The cell's state follows.
  std::optional<size_t> norms = 20;
  size_t auxiliary_weights = 0;

  size_t recurrent() const { return weights + 4; }
  size_t peephole(Gate gate) const { return weights + 8 + std::min<size_t>(gate, 2); }
  size_t biases() const { return weights + 11; }
  size_t projection() const { return weights + 15; }  // Its bias follows.
};

class Lstm {
 public:
  Lstm(const Call& call, const LstmLayout& layout, int asymmetric_field)
      : call_(call),
        layout_(layout),
        times_(call, layout.weights + kForgetGate, asymmetric_field),
        first_gate_(call.has_input(layout.weights) ? kInputGate : kForgetGate),
        cells_(call.raw(layout.weights + kForgetGate, 2, 2).size(0)),
        on_integers_(!is_float(call.raw(0).dtype())),
        normalizes_(layout.norms && call.has_input(*layout.norms + kForgetGate)) {
    expect(call.real(1) >= 0 && call.real(2) >= 0, "its cell_clip or proj_clip is negative");
    const size_t intermediates = call.node().intermediates.size();
    if (on_integers_ && intermediates != 5) {
      fail(Code::kUnsupported, "an integer LSTM with ", intermediates,
           " intermediate tensors, and not 5, is not supported");
    }
  }

  // From x [steps, batch, features] to the outputs of all steps, as the output state stores them.
  Value run(Value x, Value auxiliary = {}, bool backwards = false) {
    Value sums =
        times_(x, joined(layout_.weights), normalizes_ ? Value() : joined(layout_.biases()));
    if (auxiliary) sums = sums + times_(auxiliary, joined(layout_.auxiliary_weights));
    if (on_integers_ && !normalizes_) sums = within(sums, kGateStep * kInt16Limit);
    recurrent_ = joined(layout_.recurrent());

    const size_t state = layout_.output_state;
    const bool projects = call_.has_input(layout_.projection());
    const Size outputs = projects ? call_.raw(layout_.projection(), 2, 2).size(0) : cells_;
    const Results first{
        make::reshape(call_.raw(state), {x.size(1), outputs}),
        make::reshape(make::cast(call_.raw(state + 1), sums.dtype()), {x.size(1), cells_})};
    const Results last = over_time(sums, first, backwards, [&](Value sum, const Results& past) {
      return step(sum, past[0], past[1]);
    });
    for (size_t i = 0; i < 2; ++i) {
      const Value stored = call_.raw(state + i);
      call_.assign(state + i, make::reshape(make::cast(last[i], stored.dtype()), stored.shape()));
    }
    return last[2];
  }

 private:
  Value joined(size_t first) const {
    std::vector<Value> parts;
    for (size_t gate = first_gate_; gate <= kOutputGate; ++gate) {
      parts.push_back(recurrent_weights(call_, first + gate));
      call_.builder().require_equal(parts.back().size(0), cells_, "the gates differ in size");
    }
    return make::concat(parts, 0);
  }

  const TensorInfo& intermediate(size_t index) const {
    return call_.graph()[call_.node().intermediates[index]];
  }

  static const Coding& one_grid(const TensorInfo& tensor) {
    if (!tensor.coding || tensor.coding->scales.size() != 1) {
      fail(Code::kInvalidModel, "tensor ", quote(tensor.name), " must have one scale");
    }
    return *tensor.coding;
  }

  // What a gate's activation takes. `cell` is real.
  Value gate_sum(Value sums, Gate gate, Value cell) const {
    Value sum = make::slice(sums, 1, cells_ * (gate - first_gate_), cells_);
    if (gate != kCellGate && call_.has_input(layout_.peephole(gate))) {
      sum = sum + cell * recurrent_weights(call_, layout_.peephole(gate));
    }
    if (normalizes_) {
      constexpr float kLayerNormEpsilon = 1e-8F;
      if (on_integers_) sum = within(sum, one_grid(intermediate(gate)).scales[0] * kInt16Limit);
      sum = sum.builder().add(op::Normalize{{1}, kLayerNormEpsilon}, {sum}) *
                call_.floats(layout_.norms.value_or(0) + gate, 1, 1) +
            call_.floats(layout_.biases() + gate, 1, 1);
    }
    return on_integers_ ? within(sum, kGateStep * kInt16Limit) : sum;
  }

  Value squashed(Value x) const {
    return on_integers_ ? make::map(x, UnaryFn::kTanh) : activated(x, call_.choice(0));
  }

  // Diagonal recurrent weights are vectors.
  Value fed_back(Value output) const {
    if (recurrent_.rank() == 2) return times_(output, recurrent_);
    return make::concat(Results(4 - first_gate_, output), 1) * recurrent_;
  }

  Value projected(Value hidden) const {
    const TensorInfo& state = call_.input_info(layout_.output_state);
    if (!call_.has_input(layout_.projection())) {
      return to_stored(on_integers_ ? intermediate(4) : state, hidden);
    }
    if (on_integers_) hidden = to_real(intermediate(4), to_stored(intermediate(4), hidden));
    Value y = times_(hidden, recurrent_weights(call_, layout_.projection()),
                     call_.optional_input(layout_.projection() + 1));
    const float limit = call_.real(2);
    if (!on_integers_) return limit > 0 ? within(y, limit) : y;
    // LiteRT limits the integers, without regard to their zero point.
    const Coding& grid = one_grid(state);
    const float steps = std::floor(std::min(limit / grid.scales[0], 127.0F));
    const auto zero = static_cast<float>(grid.zero_points[0]);
    if (steps > 0) {
      y = make::map(y, UnaryFn::kClamp, (-steps - zero) * grid.scales[0],
                    (steps - zero) * grid.scales[0]);
    }
    return to_stored(state, y);
  }

  // An integer LSTM's cell is counted in steps of its grid.
  Results step(Value from_input, Value output, Value cell) const {
    const float unit =
        on_integers_ ? one_grid(call_.input_info(layout_.output_state + 1)).scales[0] : 1;
    const auto real = [&](Value x) { return on_integers_ ? x * unit : x; };
    const auto whole = [&](Value x) { return on_integers_ ? make::map(x, UnaryFn::kRound) : x; };
    const Value sums =
        fed_back(to_real(call_.input_info(layout_.output_state), output)) + from_input;
    const auto opening = [&](Gate gate) {
      return make::map(gate_sum(sums, gate, real(cell)), UnaryFn::kSigmoid);
    };

    const Value kept = opening(kForgetGate);
    const Value taken =
        first_gate_ == kInputGate ? opening(kInputGate) : make::scalar_like(kept, 1) - kept;
    const Value news = taken * squashed(gate_sum(sums, kCellGate, {}));
    cell = whole(kept * cell) + whole(on_integers_ ? news * (1 / unit) : news);
    float limit = call_.real(1);
    if (on_integers_)
      limit = limit >= unit ? std::min(std::floor(limit / unit), kInt16Limit) : kInt16Limit;
    if (limit > 0) cell = within(cell, limit);
    return {projected(opening(kOutputGate) * squashed(real(cell))), cell};
  }

  const Call& call_;
  LstmLayout layout_;
  Products times_;
  int first_gate_;  // Without weights of its own, the input gate is coupled to the forget gate.
  Size cells_;
  bool on_integers_;
  bool normalizes_;
  Value recurrent_;
};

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
  const Value x = call.floats(0, 2, 3);
  const Value y = Lstm(call, {}, 4).run(make::with_rank(x, 3));
  return {x.rank() == 2 ? make::squeeze(y, {0}) : y};
}

Results lstm_sequence(const Call& call) {
  const Value x = time_first(call.floats(0, 3, 3), call.flag(3));
  return {time_first(Lstm(call, {}, 4).run(x), call.flag(3))};
}

Results bidirectional_lstm(const Call& call) {
  constexpr LstmLayout kLayouts[] = {{1, 35, {}, 40}, {18, 37, {}, 44}};
  return both_directions(
      call, {39, call.has_input(41), call.flag(4, true), call.flag(3)},
      [&](Value x, Value auxiliary, bool backwards) {
        return Lstm(call, kLayouts[backwards ? 1 : 0], 5).run(x, auxiliary, backwards);
      });
}

constexpr Operator kLstmOperators[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional_lstm, 48, 69, 6},
    {"LSTM", lstm_cell, 24, 14, 5},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", lstm_sequence, 24, 71, 6},
};

}  // namespace

std::span<const Operator> lstm_operators() { return kLstmOperators; }

}  // namespace twite::tflite
