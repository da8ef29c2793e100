// The processors that the vulkan and nnapi backends run on. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_DEVICES_HPP
#define TWITE_CPP_DEVICES_HPP

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "../c/devices.h"
#include "tensors.hpp"

namespace twite {
inline namespace v1 {

enum class DeviceKind : twite_device_kind {
  kGpu = TWITE_DEVICE_GPU,
  kDsp = TWITE_DEVICE_DSP,
  kNpu = TWITE_DEVICE_NPU,
  kSoftware = TWITE_DEVICE_SOFTWARE,  // A driver that computes on the CPU.
  kOther = TWITE_DEVICE_OTHER,
};

inline const char* name_of(DeviceKind kind) {
  return twite_device_kind_name(static_cast<twite_device_kind>(kind));
}

// As twite_device.
struct Device {
  std::string backend, name;
  DeviceKind kind = DeviceKind::kOther;
  std::string driver;
};

namespace detail {

inline Device copy_device(const twite_device& device) {
  return {device.backend, device.name, static_cast<DeviceKind>(device.kind), device.driver};
}

inline std::optional<Device> optional_device(const twite_device* device) {
  return device ? std::optional<Device>(copy_device(*device)) : std::nullopt;
}

}  // namespace detail

// Each backend's best comes first. A driver that is absent adds nothing, and doctor() says why.
inline std::vector<Device> devices() {
  const auto list = detail::create(twite_device_list_create, twite_device_list_destroy);
  const twite_device* const* found = nullptr;
  size_t count = 0;
  detail::check(twite_device_list_get(list.get(), &found, &count));
  std::vector<Device> copies;
  for (const twite_device* device : Span(found, count)) {
    copies.push_back(detail::copy_device(*device));
  }
  return copies;
}

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_DEVICES_HPP
