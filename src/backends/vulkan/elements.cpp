#include "backends/vulkan/elements.h"

#include <cmath>
#include <cstring>

#include "backends/accelerator.h"
#include "base/checked.h"

namespace twite::vulkan {
namespace {

DType device_dtype(const Traits& traits, DType dtype) {
  if (is_float(dtype)) return traits.half ? DType::kF16 : DType::kF32;
  return is_signed(dtype) ? DType::kI32 : DType::kU32;
}

template <class From, class To>
void cast_all(const void* source, void* target, int64_t count) {
  std::copy_n(static_cast<const From*>(source), count, static_cast<To*>(target));
}

// As convert(), and quick for the types that inputs and outputs mostly have.
void cast_elements(DType from, const void* source, DType to, void* target, int64_t count) {
  if (count == 0) return;
  if (from == to) {
    std::memcpy(target, source, byte_size(from, count));
  } else if (from == DType::kU8) {
    cast_all<uint8_t, uint32_t>(source, target, count);
  } else if (from == DType::kI8) {
    cast_all<int8_t, int32_t>(source, target, count);
  } else {
    convert(from, source, to, target, count);
  }
}

}  // namespace

bool fit_device(DType dtype, const void* elements, int64_t count) {
  if (dtype_bits(dtype) < 64) return true;
  const uint64_t shift = is_signed(dtype) ? uint64_t{1} << 31 : 0;
  const auto* first = static_cast<const uint64_t*>(elements);
  return std::all_of(first, first + count, [&](uint64_t x) { return x + shift <= UINT32_MAX; });
}

bool to_device(const Traits& traits, DType dtype, const void* source, void* target, int64_t count) {
  if (!fit_device(dtype, source, count)) {
    throw DeviceFault{"vulkan holds integers in 32 bits, and one of the model's needs more"};
  }
  const DType held = device_dtype(traits, dtype);
  if (held != DType::kF16 || dtype == DType::kF16) {
    cast_elements(dtype, source, held, target, count);
    return true;
  }
  constexpr float kLargest = 65504;
  constexpr float kMask = -1e9;
  bool faithful = true;
  for (int64_t i = 0; i < count; ++i) {
    const float x = dtype == DType::kF32 ? static_cast<const float*>(source)[i]
                                         : bf16_to_float(static_cast<const uint16_t*>(source)[i]);
    const bool too_large = std::abs(x) > kLargest && std::isfinite(x);
    if (too_large && x > kMask) faithful = false;
    static_cast<uint16_t*>(target)[i] = float_to_f16(too_large ? std::copysign(kLargest, x) : x);
  }
  return faithful;
}

void from_device(const Traits& traits, DType dtype, const void* source, void* target,
                 int64_t count) {
  if (dtype_bits(dtype) == 4 && count > 0) static_cast<uint8_t*>(target)[(count - 1) / 2] = 0;
  cast_elements(device_dtype(traits, dtype), source, dtype, target, count);
}

int64_t padded_bytes(int64_t count, int element_bytes) {
  return round_up(checked_mul(std::max<int64_t>(count, 1), element_bytes), 16);
}

}  // namespace twite::vulkan
