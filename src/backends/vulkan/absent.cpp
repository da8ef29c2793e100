#include "backends/vulkan/vulkan.h"

namespace twite {

Driver vulkan_driver() {
  const auto devices = [](const DeviceOptions&, const Cancellation&) -> std::vector<DeviceInfo> {
    throw DeviceFault{"the vulkan backend is not in this build", "use the cpu backend"};
  };
  return {"vulkan", false, devices, nullptr};
}

}  // namespace twite
