#include "backends/vulkan/api.h"

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>

#include "backends/driver_thread.h"
#include "backends/reach.h"
#include "base/hash.h"
#include "base/libraries.h"
#include "base/os.h"

namespace twite::vulkan {

Api vk;

namespace {

constexpr const char* kInstallDriver = "install the GPU's Vulkan driver, or use the cpu backend";

std::atomic<const char*> why_unusable{nullptr};
std::atomic<int> visitors{0};

PFN_vkGetInstanceProcAddr open_loader() {
  require_libraries("vulkan");
  // Linux's name, Android's and Windows's.
  for (const char* name : {"libvulkan.so.1", "libvulkan.so", "vulkan-1.dll"}) {
    const auto find = os::Library(name).find<PFN_vkGetInstanceProcAddr>("vkGetInstanceProcAddr");
    if (find != nullptr) return find;
  }
  throw DeviceFault{"the system has no vulkan loader", kInstallDriver};
}

VkInstance make_instance() {
  const PFN_vkGetInstanceProcAddr find = open_loader();
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
  if (create == nullptr || find(nullptr, "vkEnumerateInstanceVersion") == nullptr) {
    throw DeviceFault{"the system's vulkan loader is older than version 1.1", kInstallDriver};
  }
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "Twite",
                                      .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  VkInstance instance = nullptr;
  const VkResult result = create(&info, nullptr, &instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
    throw DeviceFault{"the system has no vulkan device", kInstallDriver};
  }
  check(result, "start");

#define TWITE_NAME(name) "vk" #name "\0"
  const char* name = TWITE_VULKAN_FUNCTIONS(TWITE_NAME);
#undef TWITE_NAME
  std::array<PFN_vkVoidFunction, sizeof(Api) / sizeof(PFN_vkVoidFunction)> functions{};
  for (PFN_vkVoidFunction& function : functions) {
    function = find(instance, name);
    if (function == nullptr) {  // Android's loader may be newer than the driver behind it.
      const auto destroy =
          reinterpret_cast<PFN_vkDestroyInstance>(find(instance, "vkDestroyInstance"));
      if (destroy != nullptr) destroy(instance, nullptr);
      throw DeviceFault{str("the system's vulkan is older than version 1.1: it lacks ", name),
                        kInstallDriver};
    }
    name += std::strlen(name) + 1;
  }
  vk = std::bit_cast<Api>(functions);
  watch_for_exit();
  return instance;
}

// One serves the process, and is never destroyed.
VkInstance shared_instance() {
  static std::mutex mutex;
  static VkInstance instance = nullptr;
  const std::lock_guard lock(mutex);
  if (instance == nullptr) instance = make_instance();
  return instance;
}

bool has_extension(VkPhysicalDevice device, std::string_view name) {
  uint32_t count = 0;
  check(vk.EnumerateDeviceExtensionProperties(device, nullptr, &count, nullptr), "list devices");
  std::vector<VkExtensionProperties> all(count);
  check(vk.EnumerateDeviceExtensionProperties(device, nullptr, &count, all.data()), "list devices");
  return std::ranges::any_of(all, [&](const auto& each) { return name == each.extensionName; });
}

// A family that does not draw is preferred, since its work does not hold up the screen's.
bool choose_queue(Adapter& adapter) {
  std::array<VkQueueFamilyProperties, 16> families{};
  auto count = static_cast<uint32_t>(families.size());
  vk.GetPhysicalDeviceQueueFamilyProperties(adapter.handle, &count, families.data());
  bool found = false;
  for (uint32_t i = 0; i < count; ++i) {
    if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) continue;
    found = true;
    adapter.queue_family = i;
    adapter.timestamp_bits = families[i].timestampValidBits;
    if ((families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0) break;
  }
  return found;
}

void describe_adapter(Adapter& adapter) {
  VkPhysicalDeviceDriverPropertiesKHR driver{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES_KHR};
  VkPhysicalDeviceMaintenance3Properties sizes{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
      has_extension(adapter.handle, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME) ? &driver : nullptr};
  VkPhysicalDeviceSubgroupProperties subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES, &sizes};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroups};
  vk.GetPhysicalDeviceProperties2(adapter.handle, &all);
  VkPhysicalDevice16BitStorageFeatures halves{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES};
  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &halves};
  vk.GetPhysicalDeviceFeatures2(adapter.handle, &features);

  const VkPhysicalDeviceProperties& device = all.properties;
  const VkPhysicalDeviceLimits& limits = device.limits;
  const auto capped = [](uint32_t limit) { return static_cast<int>(std::min(limit, 1U << 30)); };
  Traits& traits = adapter.traits;
  traits.vendor = static_cast<Vendor>(device.vendorID);
  traits.software = device.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  traits.half = halves.storageBuffer16BitAccess != VK_FALSE;
  traits.subgroup_size = std::max(capped(subgroups.subgroupSize), 1);
  traits.max_invocations = capped(limits.maxComputeWorkGroupInvocations);
  traits.max_shared_bytes = capped(limits.maxComputeSharedMemorySize);
  // So that a shader can count bytes in an int.
  traits.max_binding_bytes =
      std::min<int64_t>(limits.maxStorageBufferRange, INT32_MAX) / kSlotAlignment * kSlotAlignment;
  for (size_t axis = 0; axis < 3; ++axis) {
    traits.max_workgroup[axis] = capped(limits.maxComputeWorkGroupSize[axis]);
    adapter.max_groups[axis] = limits.maxComputeWorkGroupCount[axis];
  }
  adapter.discrete = device.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  adapter.seconds_per_tick = static_cast<double>(limits.timestampPeriod) * 1e-9;
  adapter.max_allocations = limits.maxMemoryAllocationCount;
  adapter.max_allocation_bytes = sizes.maxMemoryAllocationSize;

  const uint32_t version = device.apiVersion;
  DeviceInfo& info = adapter.info;
  info.name = device.deviceName;
  info.kind = traits.software ? DeviceKind::kSoftware : DeviceKind::kGpu;
  info.driver = str("Vulkan ", version >> 22 & 127, '.', version >> 12 & 1023, '.', version & 4095,
                    ", driver ", device.driverVersion);
  if (driver.driverInfo[0] != 0) info.driver += str(", ", printable(driver.driverInfo));
  const std::string identity = str(info.driver, device.vendorID, ' ', device.deviceID);
  adapter.driver_key = hash_bytes(hash_bytes(sizeof(void*), device.pipelineCacheUUID, VK_UUID_SIZE),
                                  identity.data(), identity.size());
}

std::vector<Adapter> list_adapters() {
  const DriverVisit visit;
  VkInstance instance = shared_instance();
  std::array<VkPhysicalDevice, 32> handles{};
  auto count = static_cast<uint32_t>(handles.size());
  const VkResult result = vk.EnumeratePhysicalDevices(instance, &count, handles.data());
  if (result == VK_ERROR_INITIALIZATION_FAILED) {  // The loader's word for drivers that find none.
    count = 0;
  } else {
    check(result, "list devices");
  }

  std::vector<Adapter> adapters;
  for (const VkPhysicalDeviceType type :
       {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
        VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_OTHER,
        VK_PHYSICAL_DEVICE_TYPE_CPU}) {
    for (VkPhysicalDevice handle : std::span(handles).first(count)) {
      VkPhysicalDeviceProperties properties{};
      vk.GetPhysicalDeviceProperties(handle, &properties);
      if (properties.deviceType != type || properties.apiVersion < VK_API_VERSION_1_1) continue;
      Adapter adapter{handle};
      if (!choose_queue(adapter)) continue;
      describe_adapter(adapter);
      int number = 1;
      for (const Adapter& earlier : adapters) {
        if (earlier.info.name != adapter.info.name) continue;
        adapter.info.name = str(properties.deviceName, " #", ++number);
      }
      adapters.push_back(std::move(adapter));
    }
  }
  if (!adapters.empty()) return adapters;
  throw DeviceFault{
      str("the system has no vulkan device", count > 0 ? " that computes with version 1.1" : ""),
      kInstallDriver};
}

}  // namespace

void check(VkResult result, const char* action) {
  if (result >= VK_SUCCESS) return;
  if (result == VK_ERROR_DEVICE_LOST) throw DeviceFault{"the vulkan device was lost"};
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY) {
    throw DeviceFault{str("the vulkan driver has no memory to ", action)};
  }
  throw DeviceFault{
      str("the vulkan driver could not ", action, " (VkResult ", static_cast<int>(result), ')')};
}

bool driver_is_usable() { return why_unusable == nullptr; }

DriverVisit::DriverVisit() {
  ++visitors;
  if (const char* reason = why_unusable) {
    --visitors;
    throw DeviceFault{reason};
  }
}

DriverVisit::~DriverVisit() { --visitors; }

void watch_for_exit() {
  static_cast<void>(std::atexit([] {
    if (why_unusable.exchange("vulkan cannot be used while the process exits") != nullptr) return;
    for (int naps = 0; visitors > 0 && naps < 1000; ++naps) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }));
}

std::vector<Adapter> find_adapters(const Patience& patience) {
  const DriverVisit visit;
  static std::atomic<bool> watching{false};
  if (!watching.exchange(true)) {
    os::on_fork([] { why_unusable = "vulkan cannot be used in a process forked from its user"; });
  }
  return ask_driver("vulkan", patience.nanoseconds, patience.poll, list_adapters);
}

}  // namespace twite::vulkan
