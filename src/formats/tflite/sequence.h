// What the recurrent operators share.
#pragma once

#include "base/function_ref.h"
#include "formats/tflite/call.h"

namespace twite::tflite {

// Input `index`, a vector or a matrix, as real numbers.
Value recurrent_weights(const Call& call, size_t index);

// How one operator multiplies by its weights.
struct Products {
  // Input `weights` tells whether the operator is hybrid: float, with quantized weights. It then
  // quantizes each row that it multiplies, as its option `asymmetric_field` says.
  Products(const Call& call, size_t weights, int asymmetric_field);

  // x [..., inputs] times weights [outputs, inputs], plus the bias if there is one.
  Value operator()(Value x, Value weights, Value bias = {}) const;

  bool hybrid;
  bool asymmetric;
};

// Between the file's layout of a sequence and [steps, batch, features], both ways.
Value time_first(Value x, bool time_major);

// Runs `step` on each item of x [steps, ...]. It gives the next states, the first of which is also
// its output. The result is the last states, and then the outputs in the order of x.
using RecurrentStep = FunctionRef<Results(Value item, const Results& states)>;
Results over_time(Value x, const Results& states, bool backwards, RecurrentStep step);

// A bidirectional operator's auxiliary input joins the main one if it has weights, and otherwise
// feeds the backward direction in its place. `run` gets a direction's inputs, time first.
struct Bidirectional {
  size_t auxiliary;
  bool auxiliary_has_weights;
  bool time_major;
  bool merged;
};
using Direction = FunctionRef<Value(Value x, Value auxiliary, bool backwards)>;
Results both_directions(const Call& call, const Bidirectional& layout, Direction run);

}  // namespace twite::tflite
