// Making tensors for tests, and comparing them.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <vector>

#include "base/tensor.h"

namespace twite::test {

Tensor floats(const Dims& shape, const std::vector<double>& values, DType dtype = DType::kF32);
Tensor ints(const Dims& shape, const std::vector<int64_t>& values, DType dtype = DType::kI64);

// Gives the same numbers on every platform, which the standard distributions do not.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits();
  int64_t integer(int64_t low, int64_t high);  // Both ends can come.
  double real(double low, double high);
  bool chance(double probability) { return real(0, 1) < probability; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, static_cast<int64_t>(choices.size()) - 1)];
  }

  Dims shape(int rank, int64_t low, int64_t high);
  Dims permutation(int rank);

  // Uniform between the two. Integers reach both ends, and a bool is true half of the time.
  Tensor tensor(DType dtype, const Dims& shape, double low = -1, double high = 1);
  Tensor floats(const Dims& shape, double low = -1, double high = 1) {
    return tensor(DType::kF32, shape, low, high);
  }

 private:
  uint64_t state_;
};

// For EXPECT_TRUE. Types and shapes must be equal, and so must integers, infinities and the places
// of NaNs. A failure says how many elements are off, and shows the worst.

// No element is further off than `tolerance` times the largest finite expected one.
testing::AssertionResult near(const Tensor& actual, const Tensor& expected,
                              double tolerance = 1e-5);

// No element is further off than `relative` times its own expected value, plus `absolute`.
testing::AssertionResult near_each(const Tensor& actual, const Tensor& expected, double relative,
                                   double absolute = 0);

// Bit for bit, except that any NaN is like any other.
testing::AssertionResult identical(const Tensor& actual, const Tensor& expected);

}  // namespace twite::test
