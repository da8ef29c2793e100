#include "faults/software_driver.h"

#include <array>

#include "backends/accelerator.h"
#include "backends/driver_thread.h"
#include "capi/handles.h"

namespace twite::test {
namespace {

std::vector<DeviceInfo> list_devices(const DeviceOptions& /*options*/,
                                     const Cancellation& cancellation) {
  const auto poll = [&] { cancellation.poll(); };
  const auto ask = [] { return std::vector<DeviceInfo>{{"Fake", DeviceKind::kSoftware, "1"}}; };
  return ask_driver("vulkan", INT64_MAX, poll, ask);
}

constexpr std::array<Driver, 1> kDrivers{{{"vulkan", false, list_devices, nullptr}}};

}  // namespace

void use_software_driver(twite_options* options) { options->model.drivers = kDrivers; }

}  // namespace twite::test
