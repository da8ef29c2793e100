// One node as its lowering sees it. Whatever is missing, or has the wrong type, fails with
// kInvalidModel, and the walk puts the node's name before the message.
#pragma once

#include "formats/lowering/expect.h"
#include "formats/tflite/walk.h"
#include "graph/make.h"

namespace twite::tflite {

using namespace lowering;

// From what a tensor stores to the real numbers that it stands for, and back. Both leave alone
// what is not quantized, and the second also integers.
Value to_real(const TensorInfo& tensor, Value stored);
Value to_stored(const TensorInfo& tensor, Value value);

// The schema's ActivationFunctionType, and that applied to x.
Unary activation_of(int64_t function);
Value activated(Value x, int64_t function);

class Call {
 public:
  Call(Walk& walk, Builder& builder, const Subgraph& graph, const NodeInfo& node,
       const Operator& row, std::vector<Value> inputs);

  Walk& walk() const { return walk_; }
  Builder& builder() const { return builder_; }
  const Subgraph& graph() const { return graph_; }
  const NodeInfo& node() const { return node_; }

  // ---- Inputs and outputs

  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return node_.outputs.size(); }
  bool has_input(size_t index) const { return index < inputs_.size() && inputs_[index]; }
  const TensorInfo& input_info(size_t index) const;
  const TensorInfo& output_info(size_t index = 0) const;

  // As it is stored, for an operator that only moves data.
  Value raw(size_t index, int least_rank = 0, int most_rank = kMaxRank) const;
  std::vector<Value> raw_inputs(size_t first = 0) const;  // All from `first` on.
  // Dequantized, if it is quantized.
  Value input(size_t index, int least_rank = 0, int most_rank = kMaxRank) const;
  Value optional_input(size_t index) const { return has_input(index) ? input(index) : Value(); }
  // The same, for an operator that has no meaning on plain integers.
  Value floats(size_t index, int least_rank = 0, int most_rank = kMaxRank) const;
  Value scalar_input(size_t index) const;  // Of one element, with its axes dropped.
  Value indices(size_t index) const;       // Integers, as int32 or int64.

  // The elements of an input that must be known now. `what` is a literal that names it.
  Ints known_ints(size_t index, const char* what) const;
  int64_t known_int(size_t index, const char* what) const;
  // The elements of an integer input, which may depend on sizes or on data, and be negative.
  Shape sizes(size_t index, const char* what) const;
  // Whether an input's elements change with the data, so that only the run will tell them.
  bool is_data(size_t index) const;

  // Gives the variable tensor that is input `index` its next value, real or as stored.
  void assign(size_t index, Value value) const;

  // ---- Options, by the number of their field

  const Table& options() const { return options_; }
  int64_t integer(int field, int32_t fallback = 0) const;  // An int32.
  int64_t choice(int field, int8_t fallback = 0) const;    // An enum of one byte.
  bool flag(int field, bool fallback = false) const { return choice(field, fallback ? 1 : 0) != 0; }
  float real(int field) const { return options_.scalar<float>(field); }
  std::string custom_options() const;

  // ---- Subgraphs

  // The index of the subgraph that the options name in this place, for Walk::lower.
  size_t callee(size_t place) const;

 private:
  Walk& walk_;
  Builder& builder_;
  const Subgraph& graph_;
  const NodeInfo& node_;
  Table options_;
  std::vector<Value> inputs_;
};

// The scalar that stands for 0 in the first output.
Value stored_zero(const Call& call);

}  // namespace twite::tflite
