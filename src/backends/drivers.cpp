#include "backends/accelerator.h"
#include "backends/nnapi/nnapi.h"
#include "backends/vulkan/vulkan.h"

namespace twite {

std::span<const Driver> built_drivers() {
  static const std::array kDrivers = {vulkan_driver(), nnapi_driver()};
  return kDrivers;
}

}  // namespace twite
