// How the reference kernels see a tensor, whatever its element type.
//
// They compute in one of two number types: double for all floats, and int64_t, which wraps, for
// integers and bool.
#pragma once

#include <type_traits>

#include "base/tensor.h"
#include "graph/functions.h"

namespace twite::reference {

template <class Pointer>
struct Array {
  DType dtype;
  const Dims& shape;
  Pointer data;

  int rank() const { return shape.size(); }
  int64_t count() const { return element_count(shape); }

  template <class Number>
  Number get(int64_t index) const {
    if constexpr (std::is_same_v<Number, int64_t>) {
      return load_int(dtype, data, index);
    } else {
      // The oracle runs whole networks, and this test alone halves its time.
      if (dtype == DType::kF32) return static_cast<const float*>(data)[index];
      return load_float(dtype, data, index);
    }
  }
  void set(int64_t index, double value) const { store_float(dtype, data, index, value); }
  void set(int64_t index, int64_t value) const { store_int(dtype, data, index, value); }
};

using Input = Array<const void*>;
using Output = Array<void*>;

// Copies `count` elements in a row, bit for bit.
void copy(const Input& source, int64_t from, const Output& target, int64_t to, int64_t count = 1);

// Visits a shape's positions in row-major order, and keeps the offset that the strides give.
class Cursor {
 public:
  Cursor() = default;
  Cursor(const Dims& shape, const Dims& strides, int64_t offset = 0)
      : shape_(shape), strides_(strides), index_(Dims::filled(shape.size(), 0)), offset_(offset) {}
  explicit Cursor(const Dims& shape) : Cursor(shape, dense_strides(shape)) {}

  // Visits `shape`, with the offsets in an operand that broadcasts to it.
  static Cursor broadcasting(const Dims& operand, const Dims& shape);

  const Dims& index() const { return index_; }
  int64_t offset() const { return offset_; }

  // Gives the offset, and moves on. After the last position comes the first again.
  int64_t next() {
    const int64_t current = offset_;
    for (int axis = shape_.size() - 1; axis >= 0; --axis) {
      if (index_[axis] + 1 < shape_[axis]) {
        ++index_[axis];
        offset_ += strides_[axis];
        break;
      }
      offset_ -= index_[axis] * strides_[axis];
      index_[axis] = 0;
    }
    return current;
  }

 private:
  Dims shape_;
  Dims strides_;
  Dims index_;
  int64_t offset_ = 0;
};

// A tensor as `count` lines along one axis, each of `length` elements that lie `stride` apart.
struct Lines {
  Lines(const Dims& shape, int axis);

  int64_t at(int64_t line, int64_t position) const {
    return (line / stride * length + position) * stride + line % stride;
  }

  int64_t length;
  int64_t stride;
  int64_t count;
};

// ---- Numbers

// Calls `body` with a zero of the number type that serves `dtype`.
template <class Body>
void with_number_type(DType dtype, const Body& body) {
  if (is_float(dtype)) {
    body(0.0);
  } else {
    body(int64_t{0});
  }
}

inline double apply(const Unary& unary, double x, DType /*dtype*/) {
  return row_of(unary.fn).on_floats(x, unary.alpha, unary.beta);
}
inline int64_t apply(const Unary& unary, int64_t x, DType dtype) {
  return row_of(unary.fn).on_ints(x, dtype);
}
inline double apply(BinaryFn fn, double a, double b, DType /*dtype*/) {
  return row_of(fn).on_floats(a, b);
}
inline int64_t apply(BinaryFn fn, int64_t a, int64_t b, DType dtype) {
  return row_of(fn).on_ints(a, b, dtype);
}

inline void add_product(double& sum, double a, double b) { sum += a * b; }
inline void add_product(int64_t& sum, int64_t a, int64_t b) {
  sum = static_cast<int64_t>(static_cast<uint64_t>(sum) +
                             static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

// The least or greatest value of a type: for floats, an infinity.
template <class Number>
Number limit_of(DType dtype, bool greatest);
template <>
double limit_of(DType dtype, bool greatest);
template <>
int64_t limit_of(DType dtype, bool greatest);

// Stores the value, or the nearest one that the array's type has. A fraction is cut off.
void set_saturated(const Output& y, int64_t index, double value);

// Compares as the element does. The two zeros are equal, and NaN gives kNanKey, above all floats.
uint64_t order_key(const Input& x, int64_t index);
inline constexpr uint64_t kNanKey = UINT64_MAX;

}  // namespace twite::reference
