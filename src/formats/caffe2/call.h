// One operator while it is lowered: its arguments, and its inputs as values.
#pragma once

#include "formats/caffe2/net.h"
#include "formats/caffe2/operators.h"
#include "formats/lowering/expect.h"
#include "graph/make.h"

namespace twite::caffe2 {

using lowering::expect;

struct Call {
  Builder& builder;
  const OpDef& op;
  Form form;
  std::vector<Value> inputs;  // Real numbers, for quantized blobs.
  std::vector<Value> later;   // A lowering leaves the outputs after the first here.

  // Fails if it is absent, or has fewer axes.
  Value input(size_t index, int least_rank = 0) const;
  bool flag(std::string_view argument) const { return op.integer(argument) != 0; }
  int axis(int rank, int64_t otherwise) const;  // The argument "axis", from 0.

  // The integers in the input, if the operator has it, and otherwise in the argument.
  Shape sizes(size_t index, std::string_view argument) const;

  // Images, from the operator's `order` to channels-last and back.
  Value image(size_t index = 0) const;
  Value in_order(Value image) const;
  int channel_axis(Value x) const { return op.is_nhwc() ? x.rank() - 1 : 1; }

  // Demands that a size of the weight at `index` fit the operator, and names it if not.
  void fit(size_t index, const Size& size, const Size& wanted, const char* what) const;
  // That weight as [channels].
  Value by_channel(size_t index, const Size& channels) const;
};

// Runs the row's lowering, and gives a value for each output. It is absent for one that is not
// made.
std::vector<Value> lower(Builder& builder, const OpDef& op, const Form& form,
                         std::vector<Value> inputs);

Value relu_of(Value x);

// [the axes before `axis`, the others], as Caffe2 sees the input of a dense layer or a softmax.
Value as_matrix(Value x, int axis);

// From a number of TensorProto.DataType. Fails for one that Twite lacks.
DType dtype_of(int64_t number);

}  // namespace twite::caffe2
