#include "array.h"

#include <algorithm>
#include <cmath>
#include <limits>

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
T load(const TensorView& tensor, size_t index) {
  return static_cast<const T*>(tensor.data())[index];
}

template <typename T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

bool is_float(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kBfloat16 ||
         dtype == DType::kFloat64;
}

size_t element_count(const TensorView& tensor) {
  size_t count = 1;
  for (const int64_t size : tensor.shape()) count *= static_cast<size_t>(size);
  return count;
}

double element_at(const TensorView& tensor, size_t index) {
  const auto nibble = [&] { return (load<uint8_t>(tensor, index / 2) >> (index % 2 * 4)) & 15; };
  // clang-format off
  switch (tensor.dtype()) {
    case DType::kFloat32: return load<float>(tensor, index);
    case DType::kFloat16: return widen(load<uint16_t>(tensor, index), kHalf);
    case DType::kBfloat16: return widen(load<uint16_t>(tensor, index), kBrain);
    case DType::kFloat64: return load<double>(tensor, index);
    case DType::kInt8: return load<int8_t>(tensor, index);
    case DType::kUint8: return load<uint8_t>(tensor, index);
    case DType::kInt16: return load<int16_t>(tensor, index);
    case DType::kUint16: return load<uint16_t>(tensor, index);
    case DType::kInt32: return load<int32_t>(tensor, index);
    case DType::kUint32: return load<uint32_t>(tensor, index);
    case DType::kInt64: return static_cast<double>(load<int64_t>(tensor, index));
    case DType::kUint64: return static_cast<double>(load<uint64_t>(tensor, index));
    case DType::kBool: return load<uint8_t>(tensor, index) != 0 ? 1 : 0;
    case DType::kInt4: return (nibble() ^ 8) - 8;
    case DType::kUint4: return nibble();
    case DType::kUnknown: break;
  }
  // clang-format on
  return std::numeric_limits<double>::quiet_NaN();
}

std::string element_text(const TensorView& tensor, size_t index) {
  if (tensor.dtype() == DType::kInt64) return std::to_string(load<int64_t>(tensor, index));
  if (tensor.dtype() == DType::kUint64) return std::to_string(load<uint64_t>(tensor, index));
  return format(is_float(tensor.dtype()) ? "%.6g" : "%.0f", element_at(tensor, index));
}

std::string encode_element(DType dtype, double value) {
  if (dtype == DType::kFloat16) return bytes_of(narrow(value, kHalf));
  if (dtype == DType::kBfloat16) return bytes_of(narrow(value, kBrain));
  if (dtype == DType::kFloat64) return bytes_of(value);
  if (dtype == DType::kUint8) return bytes_of(static_cast<uint8_t>(std::lround(value)));
  return bytes_of(static_cast<float>(value));
}

}  // namespace twite::cli
