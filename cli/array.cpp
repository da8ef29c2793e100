#include "array.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "failure.h"
#include "text.h"

namespace twite::cli {
namespace {

// float16 and bfloat16 differ only in where their 15 bits are split.
struct ShortFloat {
  int fraction_bits;
  int bias() const { return (1 << (14 - fraction_bits)) - 1; }
  int infinity() const { return (2 * bias() + 1) << fraction_bits; }
};
constexpr ShortFloat kHalf{10};
constexpr ShortFloat kBrain{7};

double widen(uint16_t bits, ShortFloat type) {
  const int magnitude = bits & 0x7FFF;
  if (magnitude > type.infinity()) return std::numeric_limits<double>::quiet_NaN();
  const int exponent = std::max(magnitude >> type.fraction_bits, 1);
  const int significand = magnitude - ((exponent - 1) << type.fraction_bits);
  const double value = magnitude == type.infinity()
                           ? std::numeric_limits<double>::infinity()
                           : std::ldexp(significand, exponent - type.bias() - type.fraction_bits);
  return bits == magnitude ? value : -value;
}

// Rounds to nearest, ties to even. A significand that rounds up carries into the exponent.
uint16_t narrow(double value, ShortFloat type) {
  int magnitude = type.infinity();
  if (std::isfinite(value)) {
    const int power = value == 0 ? 1 - type.bias() : std::max(std::ilogb(value), 1 - type.bias());
    const double significand = std::rint(std::ldexp(std::abs(value), type.fraction_bits - power));
    magnitude = std::min(magnitude, ((power + type.bias() - 1) << type.fraction_bits) +
                                        static_cast<int>(significand));
  }
  return static_cast<uint16_t>(std::signbit(value) ? magnitude | 0x8000 : magnitude);
}

template <typename T>
T load(const void* data, size_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(data) + index * sizeof value, sizeof value);
  return value;
}

double load_element(DType dtype, const void* data, size_t index) {
  const auto nibble = [&] { return (load<uint8_t>(data, index / 2) >> (index % 2 * 4)) & 15; };
  // clang-format off
  switch (dtype) {
    case DType::kFloat32: return load<float>(data, index);
    case DType::kFloat16: return widen(load<uint16_t>(data, index), kHalf);
    case DType::kBfloat16: return widen(load<uint16_t>(data, index), kBrain);
    case DType::kFloat64: return load<double>(data, index);
    case DType::kInt8: return load<int8_t>(data, index);
    case DType::kUint8: return load<uint8_t>(data, index);
    case DType::kInt16: return load<int16_t>(data, index);
    case DType::kUint16: return load<uint16_t>(data, index);
    case DType::kInt32: return load<int32_t>(data, index);
    case DType::kUint32: return load<uint32_t>(data, index);
    case DType::kInt64: return static_cast<double>(load<int64_t>(data, index));
    case DType::kUint64: return static_cast<double>(load<uint64_t>(data, index));
    case DType::kBool: return load<uint8_t>(data, index) != 0 ? 1 : 0;
    case DType::kInt4: return (nibble() ^ 8) - 8;
    case DType::kUint4: return nibble();
    case DType::kUnknown: break;
  }
  // clang-format on
  return std::numeric_limits<double>::quiet_NaN();
}

}  // namespace

void check_size(const Array& array) {
  uint64_t needed = std::ranges::count(array.shape, 0) > 0 ? 0 : bits_of(array.dtype) / 8;
  for (const int64_t size : array.shape) {
    if (__builtin_mul_overflow(needed, static_cast<uint64_t>(size), &needed)) needed = UINT64_MAX;
  }
  if (needed == array.bytes.size()) return;
  throw Failure(format("it is %s: its %zu bytes of data do not make %s",
                       needed > array.bytes.size() ? "cut short" : "longer than one array",
                       array.bytes.size(), describe(array.dtype, array.shape).c_str()));
}

void swap_byte_order(Array& array) {
  const size_t item = bits_of(array.dtype) / 8;
  for (size_t at = 0; item > 1 && at < array.bytes.size(); at += item) {
    std::reverse(&array.bytes[at], &array.bytes[at] + item);
  }
}

bool is_float(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kBfloat16 ||
         dtype == DType::kFloat64;
}

size_t element_count(Span<const int64_t> shape) {
  size_t count = 1;
  for (const int64_t size : shape) count *= static_cast<size_t>(size);
  return count;
}

size_t element_count(const std::vector<int64_t>& shape) { return element_count(ShapeRef(shape)); }
size_t element_count(const TensorView& tensor) { return element_count(tensor.shape()); }

double element_at(const Array& array, size_t index) {
  return load_element(array.dtype, array.bytes.data(), index);
}

double element_at(const TensorView& tensor, size_t index) {
  return load_element(tensor.dtype(), tensor.data(), index);
}

std::string element_text(const TensorView& tensor, size_t index) {
  if (tensor.dtype() == DType::kInt64) return std::to_string(load<int64_t>(tensor.data(), index));
  if (tensor.dtype() == DType::kUint64) return std::to_string(load<uint64_t>(tensor.data(), index));
  return format(is_float(tensor.dtype()) ? "%.6g" : "%.0f", element_at(tensor, index));
}

bool can_hold(DType dtype, double value) {
  constexpr double kLargestHalf = 65504;
  if (dtype == DType::kFloat64) return std::isfinite(value);
  if (dtype == DType::kFloat16) return std::abs(value) <= kLargestHalf;
  if (is_float(dtype)) return std::abs(value) <= std::numeric_limits<float>::max();
  const bool is_signed = dtype == DType::kInt8 || dtype == DType::kInt16 ||
                         dtype == DType::kInt32 || dtype == DType::kInt64;
  const int bits = dtype == DType::kBool ? 1 : static_cast<int>(bits_of(dtype));
  const double limit = std::ldexp(1, is_signed ? bits - 1 : bits);
  return value == std::floor(value) && value >= (is_signed ? -limit : 0) && value < limit;
}

void store_element(DType dtype, double value, char* to) {
  const auto store = [&](auto element) { std::memcpy(to, &element, sizeof element); };
  if (dtype == DType::kFloat32) return store(static_cast<float>(value));
  if (dtype == DType::kFloat16) return store(narrow(value, kHalf));
  if (dtype == DType::kBfloat16) return store(narrow(value, kBrain));
  if (dtype == DType::kFloat64) return store(value);
  if (dtype == DType::kUint64) return store(static_cast<uint64_t>(value));
  // The low bytes come first.
  const int64_t whole = std::llround(value);
  std::memcpy(to, &whole, bits_of(dtype) / 8);
}

std::string encode_element(DType dtype, double value) {
  std::string bytes(bits_of(dtype) / 8, '\0');
  store_element(dtype, value, bytes.data());
  return bytes;
}

}  // namespace twite::cli
