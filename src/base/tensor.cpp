#include "base/tensor.h"

#include "base/error.h"

namespace twite {
namespace {

Tensor converted(DType from, const void* values, size_t count, DType dtype, const Dims& shape) {
  Tensor tensor(dtype, shape);
  if (static_cast<int64_t>(count) != tensor.count()) {
    fail(Code::kInvalidModel, count, " values do not fill the shape ", shape);
  }
  convert(from, values, dtype, tensor.data(), tensor.count());
  return tensor;
}

template <class T>
std::vector<T> elements_as(DType dtype, const Tensor& tensor) {
  const int64_t count = tensor.data() == nullptr ? 0 : tensor.count();
  std::vector<T> values(byte_size(dtype, count) / sizeof(T));
  convert(tensor.dtype(), tensor.data(), dtype, values.data(), count);
  return values;
}

}  // namespace

Tensor::Tensor(DType dtype, const Dims& shape)
    : dtype_(dtype),
      shape_(shape),
      buffer_(std::make_shared<Buffer>(byte_size(dtype, element_count(shape)))) {}

Tensor Tensor::from_floats(DType dtype, const Dims& shape, std::span<const double> values) {
  return converted(DType::kF64, values.data(), values.size(), dtype, shape);
}

Tensor Tensor::from_ints(DType dtype, const Dims& shape, std::span<const int64_t> values) {
  return converted(DType::kI64, values.data(), values.size(), dtype, shape);
}

std::vector<double> Tensor::to_floats() const { return elements_as<double>(DType::kF64, *this); }
std::vector<int64_t> Tensor::to_ints() const { return elements_as<int64_t>(DType::kI64, *this); }

}  // namespace twite
