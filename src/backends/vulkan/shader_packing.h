// Packs SPIR-V while the library is compiled, so that a build needs no tool of ours on the host.
#pragma once

#include <array>
#include <cstddef>

#include "backends/vulkan/shader.h"

namespace twite::vulkan {

// Gives the number of bytes, and writes them unless `out` is null.
constexpr size_t pack_words(const uint32_t* words, size_t count, uint8_t* out) {
  size_t size = 0;
  for (size_t i = 0; i < count; ++i) {
    for (uint32_t rest = words[i];; rest >>= 7) {
      if (out != nullptr) out[size] = static_cast<uint8_t>(rest < 128 ? rest : rest | 128);
      ++size;
      if (rest < 128) break;
    }
  }
  return size;
}

inline void unpack_words(const uint8_t* in, uint32_t* words, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    for (int shift = 0;; shift += 7) {
      words[i] |= (*in & 127U) << shift;
      if (*in++ < 128) break;
    }
  }
}

template <size_t kBytes>
constexpr std::array<uint8_t, kBytes> packed_words(const uint32_t* words, size_t count) {
  std::array<uint8_t, kBytes> bytes{};
  pack_words(words, count, bytes.data());
  return bytes;
}

}  // namespace twite::vulkan
