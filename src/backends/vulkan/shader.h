// A compute shader, as the library holds it.
//
// The build compiles each *.comp under this folder. For "max_pool.comp" it defines
// `twite::vulkan::kMaxPoolShader`, which its user declares: `extern const Shader kMaxPoolShader;`
#pragma once

#include <cstdint>

namespace twite::vulkan {

struct Shader {
  const uint8_t* packed;  // By shader_packing.h.
  uint32_t words;         // Of SPIR-V.
};

}  // namespace twite::vulkan
