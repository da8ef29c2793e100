// Copying a pixel's few bytes, for which a call of memcpy takes longer than the copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace twite::cpu {

[[gnu::always_inline]] inline void copy_short(void* target, const void* source, size_t bytes) {
  auto* to = static_cast<std::byte*>(target);
  const auto* from = static_cast<const std::byte*>(source);
  // Two pieces of one fixed size, which may overlap.
  const auto ends = [&](size_t piece) __attribute__((always_inline)) {
    std::memcpy(to, from, piece);
    std::memcpy(to + bytes - piece, from + bytes - piece, piece);
  };
  if (bytes > 64) {
    std::memcpy(to, from, bytes);
  } else if (bytes > 32) {
    ends(32);
  } else if (bytes >= 16) {
    ends(16);
  } else if (bytes >= 8) {
    ends(8);
  } else if (bytes >= 4) {
    ends(4);
  } else if (bytes >= 2) {
    ends(2);
  } else if (bytes == 1) {
    *to = *from;
  }
}

// Units that lie apart. `Bytes` is 0 when only `bytes` tells.
template <size_t Bytes>
void copy_units(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
                int64_t count, size_t bytes = Bytes) {
  for (int64_t i = 0; i < count; ++i) {
    copy_short(to + i * to_stride, from + i * from_stride, Bytes != 0 ? Bytes : bytes);
  }
}

}  // namespace twite::cpu
