#include "backends/nnapi/nnapi.h"

namespace twite {

Driver nnapi_driver() {
  const auto devices = [](const DeviceOptions&, const Cancellation&) -> std::vector<DeviceInfo> {
    throw DeviceFault{"the nnapi backend is not in this build", "use the cpu backend"};
  };
  return {"nnapi", false, devices, nullptr};
}

}  // namespace twite
