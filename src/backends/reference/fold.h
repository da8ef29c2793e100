// A reduction, one element at a time.
#pragma once

#include "backends/reference/array.h"
#include "graph/ops.h"

namespace twite::reference {

template <class Number>
class Fold {
 public:
  // kMean gives the sum: see mean().
  Fold(Reduction reduction, DType dtype) : dtype_(dtype) {
    if (reduction == Reduction::kProduct) {
      fn_ = BinaryFn::kMul;
      value_ = 1;
    } else if (reduction == Reduction::kMin || reduction == Reduction::kMax) {
      fn_ = reduction == Reduction::kMin ? BinaryFn::kMin : BinaryFn::kMax;
      value_ = limit_of<Number>(dtype, reduction == Reduction::kMin);
    }
  }

  void take(Number x) { value_ = apply(fn_, value_, x, dtype_); }
  Number value() const { return value_; }

  // Over nothing it is NaN for floats, and 0 for integers.
  Number mean(int64_t count) const {
    if (count == 0 && !is_float(dtype_)) return 0;
    return apply(BinaryFn::kDiv, value_, static_cast<Number>(count), dtype_);
  }

 private:
  DType dtype_;
  BinaryFn fn_ = BinaryFn::kAdd;
  Number value_ = 0;
};

}  // namespace twite::reference
