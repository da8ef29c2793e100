#include "support/tensors.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "base/text.h"

namespace twite::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Dims position_of(int64_t index, const Dims& shape) {
  Dims position = shape;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    position[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return position;
}

testing::Message element(const Tensor& tensor, int64_t index) {
  testing::Message message;
  if (is_float(tensor.dtype())) {
    message << load_float(tensor.dtype(), tensor.data(), index);
  } else {
    message << load_int(tensor.dtype(), tensor.data(), index);
  }
  return message;
}

// `excess(actual, expected)` is positive for two floats that are too far apart.
template <class Excess>
testing::AssertionResult compare(const Tensor& actual, const Tensor& expected, Excess excess) {
  const DType dtype = expected.dtype();
  if (actual.dtype() != dtype || actual.shape() != expected.shape()) {
    return testing::AssertionFailure() << str("got ", actual.dtype(), ' ', actual.shape(),
                                              ", but expected ", dtype, ' ', expected.shape());
  }
  const int64_t count = expected.count();
  if (count == 0 || std::memcmp(actual.data(), expected.data(), byte_size(dtype, count)) == 0) {
    return testing::AssertionSuccess();
  }
  const auto excess_at = [&](int64_t i) -> double {
    if (!is_float(dtype)) {
      return load_int(dtype, actual.data(), i) == load_int(dtype, expected.data(), i) ? 0 : 1;
    }
    const double a = load_float(dtype, actual.data(), i);
    const double e = load_float(dtype, expected.data(), i);
    if (std::isfinite(a) && std::isfinite(e)) return excess(a, e);
    return a == e || (std::isnan(a) && std::isnan(e)) ? 0 : kInfinity;
  };
  int64_t wrong = 0;
  int64_t worst = 0;
  double largest_excess = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double over = excess_at(i);
    if (over > 0) ++wrong;
    if (over > largest_excess) {
      largest_excess = over;
      worst = i;
    }
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << str(wrong, " of ", count, " elements of ", dtype, ' ', expected.shape(),
                " are off; the worst, at ", position_of(worst, expected.shape()), ", is ")
         << element(actual, worst) << " and should be " << element(expected, worst);
}

}  // namespace

Tensor floats(const Dims& shape, const std::vector<double>& values, DType dtype) {
  return Tensor::from_floats(dtype, shape, values);
}

Tensor ints(const Dims& shape, const std::vector<int64_t>& values, DType dtype) {
  return Tensor::from_ints(dtype, shape, values);
}

// SplitMix64.
uint64_t Random::bits() {
  uint64_t z = state_ += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

int64_t Random::integer(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(bits() % static_cast<uint64_t>(high - low + 1));
}

double Random::real(double low, double high) {
  return low + (high - low) * (static_cast<double>(bits() >> 11) * 0x1p-53);
}

Dims Random::shape(int rank, int64_t low, int64_t high) {
  Dims dims;
  for (int axis = 0; axis < rank; ++axis) dims.push_back(integer(low, high));
  return dims;
}

Dims Random::permutation(int rank) {
  Dims order = Dims::range(rank);
  for (int i = rank - 1; i > 0; --i) std::swap(order[i], order[integer(0, i)]);
  return order;
}

Tensor Random::tensor(DType dtype, const Dims& shape, double low, double high) {
  Tensor result(dtype, shape);
  std::memset(result.data(), 0, result.bytes());
  const int64_t count = result.count();
  for (int64_t i = 0; i < count; ++i) {
    if (is_float(dtype)) {
      store_float(dtype, result.data(), i, real(low, high));
    } else if (dtype == DType::kBool) {
      store_int(dtype, result.data(), i, integer(0, 1));
    } else {
      store_int(dtype, result.data(), i, integer(std::llround(low), std::llround(high)));
    }
  }
  return result;
}

testing::AssertionResult near(const Tensor& actual, const Tensor& expected, double tolerance) {
  double largest = 0;
  for (const double value : expected.to_floats()) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  testing::AssertionResult result = near_each(actual, expected, 0, tolerance * largest);
  if (!result) result << " (the largest expected value is " << largest << ")";
  return result;
}

testing::AssertionResult near_each(const Tensor& actual, const Tensor& expected, double relative,
                                   double absolute) {
  return compare(actual, expected, [&](double a, double e) {
    const double allowed = relative * std::abs(e) + absolute;
    const double error = std::abs(a - e);
    if (error <= allowed) return 0.0;
    return allowed > 0 ? error / allowed : error;
  });
}

testing::AssertionResult identical(const Tensor& actual, const Tensor& expected) {
  return compare(actual, expected, [](double a, double e) {
    if (a != e) return std::abs(a - e);
    return std::signbit(a) == std::signbit(e) ? 0 : std::numeric_limits<double>::min();
  });
}

}  // namespace twite::test
