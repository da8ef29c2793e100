// What the typing rules share: one node's operands, and the demands that can be made of them.
#pragma once

#include "base/error.h"
#include "graph/builder.h"

namespace twite {

class Typing {
 public:
  Typing(Builder& builder, std::span<const Type> operands)
      : builder_(builder), operands_(operands) {}

  Builder& builder() const { return builder_; }
  size_t count() const { return operands_.size(); }
  const Type& operator[](size_t index) const { return operands_[index]; }

  static void demand(bool condition, const char* what) {
    if (!condition) fail(Code::kInvalidModel, what);
  }
  void demand_count(size_t wanted) const {
    if (count() != wanted) fail(Code::kInvalidModel, "it takes ", wanted, " operands");
  }
  // The operand, when there is exactly one.
  const Type& only() const {
    demand_count(1);
    return operands_[0];
  }
  // Those from `first` on have one element type.
  void demand_same_dtype(size_t first = 0) const {
    for (size_t i = first + 1; i < count(); ++i) {
      demand(operands_[i].dtype == operands_[first].dtype, "the element types differ");
    }
  }
  static void demand_float(const Type& type) { demand(is_float(type.dtype), "it takes floats"); }
  static void demand_axis(int64_t axis, const Type& type) {
    if (axis < 0 || axis >= type.rank()) fail(Code::kInvalidModel, "there is no axis ", axis);
  }
  void equal(const Size& a, const Size& b, const char* what) const {
    builder_.require_equal(a, b, what);
  }
  void at_most(const Size& a, const Size& b, const char* what) const {
    builder_.require_at_most(a, b, what);
  }
  void same_shape(const Shape& a, const Shape& b, const char* what) const {
    demand(a.size() == b.size(), what);
    for (size_t i = 0; i < a.size(); ++i) equal(a[i], b[i], what);
  }

 private:
  Builder& builder_;
  std::span<const Type> operands_;
};

// The rules for products and windows, in infer_products.cpp.
Type rule(const op::MatMul& op, const Typing& in);
Type rule(const op::Attention& op, const Typing& in);
Type rule(const op::Conv& op, const Typing& in);
Type rule(const op::ConvTranspose& op, const Typing& in);
Type rule(const op::ConvWeightGradient& op, const Typing& in);
Type rule(const op::Pool& op, const Typing& in);
Type rule(const op::PoolGradient& op, const Typing& in);

// In quantized.cpp.
Type rule(const op::Quantized& op, const Typing& in);

// And for the operators of training, in infer_training.cpp.
Type rule(const op::Detach& op, const Typing& in);
Type rule(const op::Dropout& op, const Typing& in);
Type rule(const op::BatchNorm& op, const Typing& in);
Type rule(const op::Moments& op, const Typing& in);
Type rule(const op::Standardize& op, const Typing& in);
Type rule(const op::StandardizeSums& op, const Typing& in);
Type rule(const op::StandardizeGradient& op, const Typing& in);

}  // namespace twite
