#include "base/dims.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/limits.h"

namespace twite {

void fail_rank(size_t rank) {
  fail(Code::kLimitExceeded, "a tensor has rank ", rank, ", which is more than ",
       limit_on(LimitKind::kRank), how_to_raise(LimitKind::kRank));
}

int64_t element_count(const Dims& shape) { return element_count(shape, 0, shape.size()); }

int64_t element_count(const Dims& shape, int first, int last) {
  int64_t count = 1;
  bool empty = false;
  for (int axis = first; axis < last; ++axis) {
    if (shape[axis] < 0) fail(Code::kInvalidModel, "the shape ", shape, " has a negative size");
    if (shape[axis] == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(count, shape[axis], &count)) {
      fail(Code::kLimitExceeded, "the shape ", shape, " has too many elements");
    }
  }
  return empty ? 0 : count;
}

Dims dense_strides(const Dims& shape) {
  Dims strides = shape;
  int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride = checked_mul(stride, shape[axis]);
  }
  return strides;
}

Dims permuted(const Dims& dims, const Dims& order) {
  Dims result;
  for (const int64_t axis : order) result.push_back(dims[axis]);
  return result;
}

Dims inverse_permutation(const Dims& order) {
  Dims inverse = order;
  for (int i = 0; i < order.size(); ++i) inverse[order[i]] = i;
  return inverse;
}

void append(std::string& out, const Dims& dims) { out += list(dims); }

}  // namespace twite
