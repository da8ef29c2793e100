#include "backends/vulkan/device.h"

#include <chrono>
#include <thread>

#include "backends/driver_thread.h"

namespace twite::vulkan {

std::shared_ptr<Device> Device::of(const Adapter& adapter, const Patience& patience) {
  return ask_driver("vulkan", patience.nanoseconds, patience.poll, [adapter] {
    static std::mutex mutex;
    static auto& devices = *new std::vector<std::shared_ptr<Device>>;
    const DriverVisit visit;
    const std::lock_guard lock(mutex);
    std::erase_if(devices, [](const auto& device) { return device->lost_ || device->hung_; });
    for (const std::shared_ptr<Device>& device : devices) {
      if (device->adapter.handle == adapter.handle) return device;
    }
    devices.push_back(std::make_shared<Device>(adapter));
    watch_for_exit();
    return devices.back();
  });
}

Device::Device(Adapter physical) : adapter(std::move(physical)) {
  const float priority = 0.5F;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkPhysicalDevice16BitStorageFeatures halves{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES,
      .storageBuffer16BitAccess = adapter.traits.half ? VK_TRUE : VK_FALSE};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &halves,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue};
  VkDevice device = nullptr;
  check(vk.CreateDevice(adapter.handle, &info, nullptr, &device), "open the device");
  handle_.reset(device);
  vk.GetDeviceQueue(device, adapter.queue_family, 0, &queue_);
  vk.GetPhysicalDeviceMemoryProperties(adapter.handle, &memory_types);

  // All shaders have one layout.
  std::array<VkDescriptorSetLayoutBinding, kMaxBindings> bindings{};
  for (uint32_t i = 0; i < kMaxBindings; ++i) {
    bindings[i] = {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  }
  const VkDescriptorSetLayoutCreateInfo set{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = kMaxBindings,
      .pBindings = bindings.data()};
  check(set_layout_.create(device, set), "open the device");
  const VkPushConstantRange pushed{VK_SHADER_STAGE_COMPUTE_BIT, 0, 4 * (3 + kMaxPushWords)};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .setLayoutCount = 1,
                                          .pSetLayouts = &*set_layout_,
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &pushed};
  check(pipeline_layout_.create(device, layout), "open the device");
}

Device::~Device() = default;

void Device::Destroy::operator()(VkDevice device) const {
  if (driver_is_usable()) vk.DestroyDevice(device, nullptr);
}

void Device::check(VkResult result, const char* action) {
  if (result == VK_ERROR_DEVICE_LOST) lost_ = true;
  vulkan::check(result, action);
}

void Device::give_up(const Patience& patience) {
  hung_ = true;
  throw_hang("vulkan", patience.nanoseconds);
}

VkResult Device::submit(VkCommandBuffer commands, VkFence fence, const Patience& patience) {
  // Another thread may be stuck in the driver, with the lock.
  std::unique_lock lock(queue_mutex_, std::defer_lock);
  for (DriverWait wait(patience.nanoseconds); !lock.try_lock();) {
    patience.poll();
    if (wait.is_over()) give_up(patience);
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands};
  if (lost_) check(VK_ERROR_DEVICE_LOST, "");
  return vk.QueueSubmit(queue_, 1, &info, fence);
}

std::shared_ptr<const Pipeline> Device::find_pipeline(const Pipeline& like) {
  const std::lock_guard lock(pipelines_mutex_);
  for (const std::shared_ptr<const Pipeline>& each : pipelines_) {
    if (each->shader == like.shader && each->half == like.half &&
        each->constants == like.constants) {
      return each;
    }
  }
  return nullptr;
}

void Device::keep_pipeline(std::shared_ptr<const Pipeline> pipeline) {
  constexpr size_t kMostKept = 512;  // Several large models' worth.
  const std::lock_guard lock(pipelines_mutex_);
  if (pipelines_.size() == kMostKept) pipelines_.erase(pipelines_.begin());
  pipelines_.push_back(std::move(pipeline));
}

}  // namespace twite::vulkan
