// The LSTM with 8-bit weights and a 16-bit cell. Its products give their integer sums, and the rest
// follows LiteRT's roundings, except within a layer normalization.
#include <cmath>

#include "formats/tflite/fixed_point.h"
#include "formats/tflite/lstm.h"

namespace twite::tflite {
namespace {

constexpr int kGateIntegerBits = 3;
constexpr float kGateStep = 1.0F / (1 << (kUnitBits - kGateIntegerBits));

const Coding& one_grid(const TensorInfo& tensor) {
  if (!tensor.coding || tensor.coding->scales.size() != 1) {
    fail(Code::kInvalidModel, "tensor ", quote(tensor.name), " must have one scale");
  }
  return *tensor.coding;
}

// The tensor with a scale of 1, so that its real numbers count steps from the zero point.
TensorInfo in_steps(TensorInfo tensor) {
  Coding coding = one_grid(tensor);
  const double one = 1;
  coding.scale = constant_from(Tensor::from_floats(DType::kF32, {}, {&one, 1}));
  tensor.coding = std::move(coding);
  return tensor;
}

Value input_in_steps(const Call& call, size_t index) {
  return to_real(in_steps(call.input_info(index)), call.raw(index, 1, 2));
}

Value plain_numbers(const Call& call, size_t index) {
  return make::cast(call.raw(index, 1, 1), DType::kF32);
}

class IntegerLstm {
 public:
  explicit IntegerLstm(const Lstm& lstm)
      : lstm_(lstm),
        call_(lstm.call),
        times_(call_, lstm.layout.weights + kForgetGate, 4),
        output_(call_.input_info(lstm.layout.output_state)),
        cell_step_(scale_of(lstm.layout.output_state + 1)),
        cell_bits_(kUnitBits + static_cast<int>(std::lround(std::log2(cell_step_)))) {
    if (const size_t count = call_.node().intermediates.size(); count != 5) {
      fail(Code::kUnsupported, "an integer LSTM with ", count,
           " intermediate tensors, and not 5, is not supported");
    }
    if (!call_.input_info(lstm.layout.weights + kForgetGate).constant) {
      fail(Code::kUnsupported, "an integer LSTM's weights must be constants");
    }
    expect(cell_bits_ >= 0 && cell_bits_ <= 6, "tensor ",
           quote(call_.input_info(lstm.layout.output_state + 1).name), " has the scale ",
           cell_step_, ", but a cell's must be from 2^-15 to 2^-9");
    constexpr int64_t kTablesCost = 1 << 10;  // They take as long to make as this many nodes.
    call_.walk().spend(kTablesCost);
    Builder& builder = call_.builder();
    sigmoid_ = squashing_table(builder, Squashing::kSigmoid, kGateIntegerBits);
    tanh_ = squashing_table(builder, Squashing::kTanh, kGateIntegerBits);
    cell_tanh_ = cell_bits_ == kGateIntegerBits
                     ? tanh_
                     : squashing_table(builder, Squashing::kTanh, cell_bits_);
    recurrent_ = lstm.joined(lstm.layout.recurrent(), input_in_steps);
  }

  Value run(Value x) const {
    const LstmLayout& layout = lstm_.layout;
    const Value sums = times_(
        to_real(in_steps(call_.input_info(0)), x), lstm_.joined(layout.weights, input_in_steps),
        lstm_.normalizes ? Value() : lstm_.joined(layout.biases(), plain_numbers));
    return lstm_.run(saturated(for_gates(sums, layout.weights, scale_of(0))), false,
                     [&](Value from_input, const Results& past) { return step(from_input, past); });
  }

 private:
  float scale_of(size_t input) const { return one_grid(call_.input_info(input)).scales[0]; }

  const TensorInfo& intermediate(size_t index) const {
    const int64_t tensor = call_.node().intermediates[index];
    expect(tensor != kNoTensor, "its intermediate tensor ", index, " is missing");
    return call_.graph()[tensor];
  }

  // Of a gate's sum, before any normalization.
  float sum_step(size_t gate) const {
    return lstm_.normalizes ? one_grid(intermediate(gate)).scales[0] : kGateStep;
  }

  // From the products of something in steps of `scale` with the weights from `first` on.
  Value for_gates(Value products, size_t first, float scale) const {
    const auto cells =
        static_cast<size_t>(call_.builder().constant_size(lstm_.cells, "the number of cells"));
    constexpr size_t kCellsLikeANode = 64;  // Empty weights may claim any number of them.
    call_.walk().spend(static_cast<int64_t>(cells / kCellsLikeANode));
    std::vector<double> multipliers;
    for (size_t gate = lstm_.first_gate; gate <= kOutputGate; ++gate) {
      multipliers.insert(multipliers.end(), cells, scale_of(first + gate) * scale / sum_step(gate));
    }
    return rescaled(products, multipliers);
  }

  Value opening(Value sums, Gate gate, Value cell) const {
    Value sum = lstm_.part_of(sums, gate);
    if (lstm_.has_peephole(gate)) {
      const size_t weights = lstm_.layout.peephole(gate);
      const double multiplier = cell_step_ * scale_of(weights) / sum_step(gate);
      sum = saturated(sum + rescaled(cell * plain_numbers(call_, weights), {&multiplier, 1}));
    }
    if (lstm_.normalizes) {
      sum = saturated(make::map(lstm_.normalized(sum, gate) * (1 / kGateStep), UnaryFn::kRound));
    }
    return looked_up(gate == kCellGate ? tanh_ : sigmoid_, sum);
  }

  // LiteRT limits the output's integers, without regard to their zero point.
  Value projected(Value hidden) const {
    const size_t weights = lstm_.layout.projection();
    const Coding& grid = one_grid(output_);
    const double multiplier =
        scale_of(weights) * one_grid(intermediate(4)).scales[0] / grid.scales[0];
    Value y = times_(to_real(in_steps(intermediate(4)), hidden), input_in_steps(call_, weights),
                     call_.has_input(weights + 1) ? plain_numbers(call_, weights + 1) : Value());
    y = rescaled(y, {&multiplier, 1});
    const float limit = std::floor(std::min<float>(call_.real(2) / grid.scales[0], INT8_MAX));
    const auto zero = static_cast<float>(grid.zero_points[0]);
    if (limit > 0) y = make::map(y, UnaryFn::kClamp, -limit - zero, limit - zero);
    return to_stored(in_steps(output_), y);
  }

  Results step(Value from_input, const Results& past) const {
    const Value products = times_(to_real(in_steps(output_), past[0]), recurrent_);
    const Value sums = saturated(
        for_gates(products, lstm_.layout.recurrent(), one_grid(output_).scales[0]) + from_input);
    const Value kept = opening(sums, kForgetGate, past[1]);
    const Value taken = lstm_.first_gate == kInputGate ? opening(sums, kInputGate, past[1])
                                                       : make::scalar_like(kept, INT16_MAX) - kept;
    const Value news = gated(opening(sums, kCellGate, {}), taken, kUnitBits + cell_bits_);
    const float limit = std::floor(std::min<float>(call_.real(1) / cell_step_, INT16_MAX));
    const Value cell = saturated(gated(past[1], kept, kUnitBits) + news, limit);

    const double to_hidden = std::ldexp(1, -2 * kUnitBits) / one_grid(intermediate(4)).scales[0];
    const Value hidden =
        to_stored(in_steps(intermediate(4)),
                  opening(sums, kOutputGate, cell) * looked_up(cell_tanh_, cell) * to_hidden);
    return {lstm_.projects() ? projected(hidden) : hidden, cell};
  }

  const Lstm& lstm_;
  const Call& call_;
  Products times_;
  const TensorInfo& output_;
  float cell_step_;
  int cell_bits_;  // Before the point.
  Value sigmoid_;
  Value tanh_;
  Value cell_tanh_;
  Value recurrent_;
};

}  // namespace

Value integer_lstm(const Lstm& lstm, Value x) { return IntegerLstm(lstm).run(x); }

}  // namespace twite::tflite
