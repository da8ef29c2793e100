#pragma once

#include "backends/accelerator.h"

namespace twite {

Driver vulkan_driver();

}  // namespace twite
