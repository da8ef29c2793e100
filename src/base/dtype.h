// Element types, and conversions for the two 16-bit floats.
#pragma once

#include <cstdint>
#include <string>

namespace twite {

// The values are those of twite_dtype.
enum class DType : uint8_t {
  kUnknown,
  kF32,
  kF16,
  kBF16,
  kF64,
  kI8,
  kU8,
  kI16,
  kU16,
  kI32,
  kU32,
  kI64,
  kU64,
  kBool,  // One byte. Any value but 0 is true; Twite writes 1.
  kI4,    // Two to a byte, the low half first.
  kU4,
};
inline constexpr int kDTypeCount = 16;

const char* dtype_name(DType dtype);  // NumPy's: "float32".
int dtype_bits(DType dtype);
bool is_float(DType dtype);
bool is_integer(DType dtype);  // Not bool.
bool is_signed(DType dtype);   // The floats too.

// The bytes that `count` elements take. Checked, also against the address space.
size_t byte_size(DType dtype, int64_t count);

void append(std::string& out, DType dtype);

// Rounding is to the nearest, with ties to even.
float f16_to_float(uint16_t bits);
uint16_t float_to_f16(float value);
float bf16_to_float(uint16_t bits);
uint16_t float_to_bf16(float value);

}  // namespace twite
