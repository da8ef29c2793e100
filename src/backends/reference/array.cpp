#include "backends/reference/array.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace twite::reference {

void copy(const Input& source, int64_t from, const Output& target, int64_t to, int64_t count) {
  const int64_t bytes = dtype_bits(source.dtype) / 8;
  if (bytes == 0) {
    for (int64_t i = 0; i < count; ++i) target.set(to + i, source.get<int64_t>(from + i));
  } else if (count > 0) {
    std::memcpy(static_cast<std::byte*>(target.data) + to * bytes,
                static_cast<const std::byte*>(source.data) + from * bytes,
                static_cast<size_t>(count * bytes));
  }
}

Cursor Cursor::broadcasting(const Dims& operand, const Dims& shape) {
  Dims strides = dense_strides(operand);
  for (int axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) strides[axis] = 0;
  }
  return {shape, strides};
}

Lines::Lines(const Dims& shape, int axis)
    : length(shape[axis]),
      stride(element_count(shape, axis + 1, shape.size())),
      count(element_count(shape, 0, axis) * stride) {}

template <>
double limit_of(DType /*dtype*/, bool greatest) {
  return (greatest ? 1 : -1) * std::numeric_limits<double>::infinity();
}

template <>
int64_t limit_of(DType dtype, bool greatest) {
  const int value_bits = dtype == DType::kBool ? 1 : dtype_bits(dtype) - (is_signed(dtype) ? 1 : 0);
  const auto most = static_cast<int64_t>(UINT64_MAX >> (64 - value_bits));
  if (greatest) return most;
  return is_signed(dtype) ? ~most : 0;
}

void set_saturated(const Output& y, int64_t index, double value) {
  // A store saturates by itself at 64 bits.
  if (is_integer(y.dtype) && dtype_bits(y.dtype) < 64) {
    value = std::clamp(value, static_cast<double>(limit_of<int64_t>(y.dtype, false)),
                       static_cast<double>(limit_of<int64_t>(y.dtype, true)));
  }
  y.set(index, value);
}

uint64_t order_key(const Input& x, int64_t index) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if (!is_float(x.dtype)) {
    const auto bits = static_cast<uint64_t>(x.get<int64_t>(index));
    return x.dtype == DType::kU64 ? bits : bits ^ kSign;
  }
  const auto value = x.get<double>(index);
  if (std::isnan(value)) return kNanKey;
  const auto magnitude = std::bit_cast<uint64_t>(std::abs(value));
  return value < 0 ? kSign - magnitude : kSign + magnitude;
}

}  // namespace twite::reference
