// The fused LSTMs. The gates' weights are joined, so that all steps' inputs take one product, and
// each step one more.
#pragma once

#include <algorithm>

#include "formats/tflite/sequence.h"

namespace twite::tflite {

enum Gate : uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate };

// Where a direction's operands start among the inputs. Those of the gates come in the gates' order.
struct LstmLayout {
  size_t weights = 1;
  size_t output_state = 18;  // The cell's state follows.
  size_t norms = 20;         // 0 if the operator has none.
  size_t auxiliary_weights = 0;

  size_t recurrent() const { return weights + 4; }
  size_t peephole(Gate gate) const { return weights + 8 + std::min<size_t>(gate, 2); }
  size_t biases() const { return weights + 11; }
  size_t projection() const { return weights + 15; }  // Its bias follows.
};

// One direction of a node.
struct Lstm {
  Lstm(const Call& node, const LstmLayout& places);

  bool has_peephole(Gate gate) const {
    return gate != kCellGate && call.has_input(layout.peephole(gate));
  }
  bool projects() const { return call.has_input(layout.projection()); }

  // The gates' operands from `first` on, each as `read` gives it, along their first axis.
  Value joined(size_t first, Value (*read)(const Call& call, size_t index)) const;
  Value part_of(Value sums, Gate gate) const;
  // The layer normalization of a gate's real sums, and its bias.
  Value normalized(Value sum, Gate gate) const;

  // Runs `step` on each of `sums` [steps, batch, gates * cells], and assigns the two states. Both
  // are as they are stored, but the cell's as floats. Gives the outputs of all steps.
  Value run(Value sums, bool backwards, RecurrentStep step) const;

  const Call& call;
  LstmLayout layout;
  int first_gate;  // Without weights of its own, the input gate is coupled to the forget gate.
  Size cells;
  bool normalizes;
};

// From x [steps, batch, features] as it is stored to the outputs as they are.
Value integer_lstm(const Lstm& lstm, Value x);

}  // namespace twite::tflite
