// Between the host's element types and the device's two, which lowering.h describes.
#pragma once

#include "backends/vulkan/lowering.h"

namespace twite::vulkan {

// Whether each of these elements, of any type, has a value that the device can hold.
bool fit_device(DType dtype, const void* elements, int64_t count);

// Throws DeviceFault unless they fit. A finite float that is too large for a real of 16 bits
// becomes the largest, so that a mask of the lowest float32, times zero, is still zero. Gives
// false if one of those is not so low that it must be a mask.
bool to_device(const Traits& traits, DType dtype, const void* source, void* target, int64_t count);

void from_device(const Traits& traits, DType dtype, const void* source, void* target,
                 int64_t count);

// With the padding.
int64_t padded_bytes(int64_t count, int element_bytes);

}  // namespace twite::vulkan
