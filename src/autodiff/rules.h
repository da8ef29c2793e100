// The gradient rules. Each is an overload of `pull_back`, which gives a node's operands their
// gradients from that of its result. tape.cpp does not compile if an operator has no way through.
//
// At kinks and ties they choose as PyTorch does. One thing differs: an elementwise function or a
// softmax passes a gradient of zero on as zero, even where its slope is not finite. So the branch
// that a Select did not take cannot spoil the other with NaN. PyTorch has formulas of its own for
// what exporters and importers write with such branches.
#pragma once

#include "autodiff/gradients.h"

namespace twite::autodiff {

// A node, as its rule sees it.
struct Step {
  Builder& builder;
  Gradients& gradients;
  std::vector<Value> operands;
  std::vector<bool> wanted;  // By operand. At least one is, and only those may be given anything.
  std::vector<Value> results;
  std::vector<Value> incoming;  // By result: its gradient, which may be compact or absent.

  Value result() const { return results[0]; }
  Value compact() const { return incoming[0]; }
  Value gradient() const { return written_out(incoming[0], results[0]); }

  void give(size_t operand, Value term) const { gradients.add(operands[operand], term); }

  // For an operand that was broadcast to the result's shape.
  void give_summed(size_t operand, Value term) const {
    give(operand, sum_to(term, result().shape(), operands[operand].shape()));
  }
};

// ---- functions.cpp

// False if the function has no derivative, or one that is zero wherever it exists.
bool has_slope(UnaryFn fn);
bool has_slope(BinaryFn fn, size_t operand);

// x where the mask is not 0, and otherwise 0, even if x is not finite there.
inline Value gate(Value x, Value mask) { return make::binary(BinaryFn::kGate, x, mask); }
Value equal_mask(Value a, Value b);  // 1 or 0, of their type.
Value zero_mask(Value x);
Value times(Value gradient, Value factor);  // The factor itself, if the gradient is a constant 1.

void pull_back(const op::Map& op, const Step& step);
void pull_back(const op::Binary& op, const Step& step);
void pull_back(const op::Select& op, const Step& step);
void pull_back(const op::Detach& op, const Step& step);
void pull_back(const op::Cast& op, const Step& step);
void pull_back(const op::Dequantize& op, const Step& step);

// ---- movement.cpp
void pull_back(const op::Reshape& op, const Step& step);
void pull_back(const op::Transpose& op, const Step& step);
void pull_back(const op::Broadcast& op, const Step& step);
void pull_back(const op::Slice& op, const Step& step);
void pull_back(const op::Pad& op, const Step& step);
void pull_back(const op::Concat& op, const Step& step);
void pull_back(const op::Gather& op, const Step& step);
void pull_back(const op::Scatter& op, const Step& step);
void pull_back(const op::Resize& op, const Step& step);

// ---- reductions.cpp
void pull_back(const op::Reduce& op, const Step& step);
void pull_back(const op::Cumulative& op, const Step& step);
void pull_back(const op::TopK& op, const Step& step);
void pull_back(const op::Softmax& op, const Step& step);
void pull_back(const op::Normalize& op, const Step& step);
void pull_back(const op::Standardize& op, const Step& step);

// ---- products.cpp. The tape has taken their epilogues off.
void pull_back(const op::MatMul& op, const Step& step);
void pull_back(const op::Conv& op, const Step& step);
void pull_back(const op::ConvTranspose& op, const Step& step);
void pull_back(const op::ConvWeightGradient& op, const Step& step);
void pull_back(const op::Pool& op, const Step& step);
void pull_back(const op::PoolGradient& op, const Step& step);

// ---- attention.cpp
void pull_back(const op::Attention& op, const Step& step);

}  // namespace twite::autodiff
