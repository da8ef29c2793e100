#include "capi/devices.h"

#include "capi/guard.h"
#include "runtime/options.h"

using namespace twite;
using namespace twite::capi;

static_assert(static_cast<int>(DeviceKind::kOther) == TWITE_DEVICE_OTHER);

struct twite_device_list {
  twite_device_list() {
    found.reserve(built_drivers().size());
    for (const Driver& driver : built_drivers()) {
      try {
        found.push_back(driver.devices(device_options({}), {}));
      } catch (const DeviceFault&) {
        continue;
      }
      for (const DeviceInfo& device : found.back()) views.push_back(view_of(driver.name, device));
    }
    for (const twite_device& view : views) pointers.push_back(&view);
  }

  std::vector<std::vector<DeviceInfo>> found;
  std::vector<twite_device> views;
  std::vector<const twite_device*> pointers;
};

const char* twite_device_kind_name(twite_device_kind kind) {
  return kind >= 0 && kind < std::ssize(kDeviceKindNames) ? kDeviceKindNames[kind] : "unknown";
}

twite_status twite_device_list_create(twite_device_list** list) { return create(list, "list"); }

void twite_device_list_destroy(twite_device_list* list) { delete list; }

twite_status twite_device_list_get(const twite_device_list* list,
                                   const twite_device* const** devices, size_t* count) {
  return guard([&] {
    result(devices, "devices");
    result(count, "count");
    *devices = need(list, "list").pointers.data();
    *count = list->pointers.size();
  });
}
