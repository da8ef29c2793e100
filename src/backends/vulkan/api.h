// Vulkan's functions, from the loader that is opened at run time, and the devices that it finds.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <vector>

#include "backends/accelerator.h"
#include "backends/vulkan/lowering.h"

namespace twite::vulkan {

// clang-format off
#define TWITE_VULKAN_FUNCTIONS(X)                                                                 \
  X(EnumeratePhysicalDevices) X(EnumerateDeviceExtensionProperties)                               \
  X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceFeatures2)    \
  X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceQueueFamilyProperties)                  \
  X(CreateDevice) X(DestroyDevice) X(GetDeviceQueue) X(QueueSubmit)                               \
  X(CreateFence) X(DestroyFence) X(ResetFences) X(WaitForFences)                                  \
  X(CreateEvent) X(DestroyEvent) X(ResetEvent) X(GetEventStatus) X(CmdSetEvent)                   \
  X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(BindBufferMemory)             \
  X(AllocateMemory) X(FreeMemory) X(MapMemory)                                                    \
  X(FlushMappedMemoryRanges) X(InvalidateMappedMemoryRanges)                                      \
  X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout)                                      \
  X(CreateDescriptorPool) X(DestroyDescriptorPool)                                                \
  X(AllocateDescriptorSets) X(UpdateDescriptorSets)                                               \
  X(CreatePipelineLayout) X(DestroyPipelineLayout) X(CreateShaderModule) X(DestroyShaderModule)   \
  X(CreatePipelineCache) X(DestroyPipelineCache) X(GetPipelineCacheData)                          \
  X(CreateComputePipelines) X(DestroyPipeline)                                                    \
  X(CreateQueryPool) X(DestroyQueryPool) X(GetQueryPoolResults)                                   \
  X(CreateCommandPool) X(DestroyCommandPool)                                                      \
  X(AllocateCommandBuffers) X(BeginCommandBuffer) X(EndCommandBuffer)                             \
  X(CmdBindPipeline) X(CmdBindDescriptorSets) X(CmdPushConstants) X(CmdDispatch)                  \
  X(CmdPipelineBarrier) X(CmdCopyBuffer) X(CmdResetQueryPool) X(CmdWriteTimestamp)
// clang-format on

struct Api {
#define TWITE_DECLARE(name) PFN_vk##name name;
  TWITE_VULKAN_FUNCTIONS(TWITE_DECLARE)
#undef TWITE_DECLARE
};

// Filled by the first find_adapters() that succeeds.
extern Api vk;

// Throws DeviceFault unless it is a success. `action` completes "could not".
void check(VkResult result, const char* action);

// How a caller waits for the driver.
struct Patience {
  int64_t nanoseconds = 0;
  FunctionRef<void()> poll;  // May throw.
};

// A driver's threads do not survive fork, and its static objects are destroyed when the process
// exits. From either on it is left alone, and nothing of its is freed.
bool driver_is_usable();

// Marks a thread as inside the driver, so that the process's exit waits a moment for it.
class DriverVisit {
 public:
  DriverVisit();  // Throws DeviceFault unless driver_is_usable().
  DriverVisit(const DriverVisit&) = delete;
  DriverVisit& operator=(const DriverVisit&) = delete;
  ~DriverVisit();
};

// Call it whenever the driver may have made static objects: handlers run in reverse order.
void watch_for_exit();

// A physical device that can compute.
struct Adapter {
  VkPhysicalDevice handle = nullptr;
  DeviceInfo info;
  Traits traits;  // With `half` set if it can store 16-bit floats.
  bool discrete = false;
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
  double seconds_per_tick = 0;
  std::array<int64_t, 3> max_groups{};
  uint32_t max_allocations = 0;
  uint64_t max_allocation_bytes = 0;
  uint64_t driver_key = 0;  // Differs wherever compiled pipelines may.
};

// The best comes first. Instead of an empty list, it throws DeviceFault.
std::vector<Adapter> find_adapters(const Patience& patience);

}  // namespace twite::vulkan
