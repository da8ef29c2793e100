// Turns an embedded shader into the module that a driver gets.
#pragma once

#include <vector>

#include "backends/vulkan/shader.h"

namespace twite::vulkan {

// Shaders are written for reals of 16 bits. Without `half` these get 32, and so does all
// arithmetic, and the module then needs no optional feature.
std::vector<uint32_t> spirv_of(const Shader& shader, bool half);

}  // namespace twite::vulkan
