// Reading, writing and converting single elements of any type.

#include <bit>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/tensor.h"

namespace twite {
namespace {

// Through memcpy, since a file's elements lie at any alignment.
template <class T>
T get(const void* data, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(data) + (index * int64_t{sizeof(T)}),
              sizeof(T));
  return value;
}

template <class T, class From>
void put(void* data, int64_t index, From from) {
  const T value = static_cast<T>(from);  // NOLINT(*-signed-char-misuse): an int8 is a number.
  std::memcpy(static_cast<std::byte*>(data) + (index * int64_t{sizeof(T)}), &value, sizeof(T));
}

int get_nibble(const void* data, int64_t index) {
  return (get<uint8_t>(data, index / 2) >> (index % 2 * 4)) & 15;
}

void put_nibble(void* data, int64_t index, int64_t value) {
  const int64_t shift = index % 2 * 4;
  put<uint8_t>(data, index / 2,
               (get<uint8_t>(data, index / 2) & (0xF0 >> shift)) | ((value & 15) << shift));
}

int64_t saturate_signed(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return INT64_MAX;
  return value <= -0x1p63 ? INT64_MIN : static_cast<int64_t>(value);
}

uint64_t saturate_unsigned(double value) {
  if (value >= 0x1p64) return UINT64_MAX;
  return value > 0 ? static_cast<uint64_t>(value) : 0;
}

// An inexact result gets an odd last bit, so that rounding it again to a 16-bit float gives what
// rounding once would.
float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (!std::isfinite(nearest) || static_cast<double>(nearest) == value) return nearest;
  auto bits = std::bit_cast<uint32_t>(nearest);
  if (std::fabs(static_cast<double>(nearest)) > std::fabs(value)) --bits;
  return std::bit_cast<float>(bits | 1U);
}

// Has no branch, so that loops over it vectorize, and no subnormal float32, which may be flushed.
inline float widen_f16(uint16_t bits) {
  const int32_t magnitude = bits & 0x7FFF;
  const int32_t rebias = (127 - 15) << 23;
  const int32_t normal = (magnitude << 13) + rebias + (magnitude >= 0x7C00 ? rebias : 0);
  const auto small = std::bit_cast<int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  const int32_t is_small = magnitude < 0x400 ? -1 : 0;
  const auto result = static_cast<uint32_t>((small & is_small) | (normal & ~is_small));
  return std::bit_cast<float>(result | ((bits & 0x8000U) << 16));
}

inline float widen_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

template <float (*widen)(uint16_t)>
void widen_all(const void* source, void* target, int64_t count) {
  // Local blocks of a fixed length are what compilers vectorize at -O2.
  constexpr int kBlock = 32;
  int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    const auto narrow = get<std::array<uint16_t, kBlock>>(source, i / kBlock);
    std::array<float, kBlock> wide;
    for (size_t j = 0; j < kBlock; ++j) wide[j] = widen(narrow[j]);
    put<std::array<float, kBlock>>(target, i / kBlock, wide);
  }
  for (; i < count; ++i) put<float>(target, i, widen(get<uint16_t>(source, i)));
}

[[noreturn]] void fail_unknown() { fail(Code::kInternal, "an element has no type"); }

template <class From, class To>
void cast_all(const void* source, void* target, int64_t count) {
  for (int64_t i = 0; i < count; ++i) put<To>(target, i, get<From>(source, i));
}

}  // namespace

float f16_to_float(uint16_t bits) { return widen_f16(bits); }
float bf16_to_float(uint16_t bits) { return widen_bf16(bits); }

uint16_t float_to_f16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = (bits >> 16) & 0x8000U;
  const uint32_t magnitude = bits & 0x7FFFFFFFU;
  uint32_t result = 0;
  if (magnitude > 0x7F800000U) {
    result = 0x7E00U | ((magnitude >> 13) & 0x3FFU);
  } else if (magnitude >= 0x47800000U) {  // 65536
    result = 0x7C00U;
  } else if (magnitude < 0x38800000U) {
    // Below 2^-14. The last bit of 0.5 is worth 2^-24, so the addition does the rounding.
    result = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000U;
  } else {
    result = (magnitude - ((127U - 15U) << 23) + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
  }
  return static_cast<uint16_t>(sign | result);
}

uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return static_cast<uint16_t>((bits >> 16) | 0x40U);
  return static_cast<uint16_t>((bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}

double load_float(DType dtype, const void* data, int64_t index) {
  switch (dtype) {
    case DType::kF32:
      return get<float>(data, index);
    case DType::kF16:
      return widen_f16(get<uint16_t>(data, index));
    case DType::kBF16:
      return widen_bf16(get<uint16_t>(data, index));
    case DType::kF64:
      return get<double>(data, index);
    case DType::kU64:
      return static_cast<double>(get<uint64_t>(data, index));
    default:
      return static_cast<double>(load_int(dtype, data, index));
  }
}

int64_t load_int(DType dtype, const void* data, int64_t index) {
  switch (dtype) {
    case DType::kF32:
    case DType::kF16:
    case DType::kBF16:
    case DType::kF64:
      return saturate_signed(load_float(dtype, data, index));
    case DType::kI8:
      return get<int8_t>(data, index);
    case DType::kU8:
      return get<uint8_t>(data, index);
    case DType::kI16:
      return get<int16_t>(data, index);
    case DType::kU16:
      return get<uint16_t>(data, index);
    case DType::kI32:
      return get<int32_t>(data, index);
    case DType::kU32:
      return get<uint32_t>(data, index);
    case DType::kI64:
    case DType::kU64:
      return get<int64_t>(data, index);
    case DType::kBool:
      return get<uint8_t>(data, index) != 0 ? 1 : 0;
    case DType::kI4:
      return (get_nibble(data, index) ^ 8) - 8;
    case DType::kU4:
      return get_nibble(data, index);
    case DType::kUnknown:
      break;
  }
  fail_unknown();
}

void store_float(DType dtype, void* data, int64_t index, double value) {
  switch (dtype) {
    case DType::kF32:
      return put<float>(data, index, value);
    case DType::kF16:
      return put<uint16_t>(data, index, float_to_f16(round_to_odd(value)));
    case DType::kBF16:
      return put<uint16_t>(data, index, float_to_bf16(round_to_odd(value)));
    case DType::kF64:
      return put<double>(data, index, value);
    case DType::kU64:
      return put<uint64_t>(data, index, saturate_unsigned(value));
    case DType::kBool:
      return put<uint8_t>(data, index, value != 0);
    default:
      return store_int(dtype, data, index, saturate_signed(value));
  }
}

void store_int(DType dtype, void* data, int64_t index, int64_t value) {
  switch (dtype) {
    case DType::kF32:
      return put<float>(data, index, value);
    case DType::kF16:
    case DType::kBF16:
    case DType::kF64:
      return store_float(dtype, data, index, static_cast<double>(value));
    case DType::kI8:
    case DType::kU8:
      return put<uint8_t>(data, index, value);
    case DType::kI16:
    case DType::kU16:
      return put<uint16_t>(data, index, value);
    case DType::kI32:
    case DType::kU32:
      return put<uint32_t>(data, index, value);
    case DType::kI64:
    case DType::kU64:
      return put<int64_t>(data, index, value);
    case DType::kBool:
      return put<uint8_t>(data, index, value != 0);
    case DType::kI4:
    case DType::kU4:
      return put_nibble(data, index, value);
    case DType::kUnknown:
      break;
  }
  fail_unknown();
}

void convert(DType from, const void* source, DType to, void* target, int64_t count) {
  if (count <= 0) return;
  if (from == to && to != DType::kBool) {
    std::memcpy(target, source, byte_size(to, count));
    return;
  }
  if (from == DType::kF16 && to == DType::kF32) return widen_all<widen_f16>(source, target, count);
  if (from == DType::kBF16 && to == DType::kF32) {
    return widen_all<widen_bf16>(source, target, count);
  }
  // What scales, zero points, biases and small filters go through.
  if (to == DType::kI32) {
    if (from == DType::kI8) return cast_all<int8_t, int32_t>(source, target, count);
    if (from == DType::kU8) return cast_all<uint8_t, int32_t>(source, target, count);
  }
  if (to == DType::kF32) {
    if (from == DType::kI8) return cast_all<int8_t, float>(source, target, count);
    if (from == DType::kU8) return cast_all<uint8_t, float>(source, target, count);
    if (from == DType::kI32) return cast_all<int32_t, float>(source, target, count);
    if (from == DType::kF64) return cast_all<double, float>(source, target, count);
  }
  if (from == DType::kF32 && to == DType::kF64)
    return cast_all<float, double>(source, target, count);
  if (from == DType::kF32 && to == DType::kF16) {
    for (int64_t i = 0; i < count; ++i)
      put<uint16_t>(target, i, float_to_f16(get<float>(source, i)));
    return;
  }
  // The half of a last byte that holds no element is zero.
  if (dtype_bits(to) == 4) std::memset(target, 0, byte_size(to, count));
  if (is_float(from) || (from == DType::kU64 && is_float(to))) {
    for (int64_t i = 0; i < count; ++i) store_float(to, target, i, load_float(from, source, i));
  } else {
    for (int64_t i = 0; i < count; ++i) store_int(to, target, i, load_int(from, source, i));
  }
}

}  // namespace twite
