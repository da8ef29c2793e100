#pragma once

#include "backends/accelerator.h"
#include "twite/twite.h"

namespace twite::capi {

// It points into its arguments.
inline twite_device view_of(const char* backend, const DeviceInfo& device) {
  return {backend, device.name.c_str(), static_cast<twite_device_kind>(device.kind),
          device.driver.c_str()};
}

}  // namespace twite::capi
