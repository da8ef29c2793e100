// A Vulkan layer that makes the device below it look like another, and go wrong on demand.
//
// TWITE_TEST_DEVICE holds any of these words:
//   hardware    an integrated GPU
//   discrete    a card, whose own memory the host cannot reach
//   incoherent  the host and the device see each other's writes only when they ask to
//   minimal     the least limits and features that Vulkan 1.1 allows
//   narrow      three workgroups along an axis, which is less than that
//   cramped     bindings of 64 KB, which is also less
//   old         only Vulkan 1.0
//
// A test turns the knobs through twite_turn(), and reads them through twite_knob():
//   calls, calls.vkX  count the calls that can fail, and those of each function
//   fail              the number among `calls` of the one that finds no memory
//   live              counts the objects that are not yet destroyed
//   hang.vkX          while set, vkX does not return, or a wait times out
//   lose.vkX          the number among calls.vkX of the one that loses the device
//   delay             milliseconds that each submission takes
//   idle              while set, dispatches are not recorded, so the numbers are wrong
//   drop              while set, work is not done, and yet its fence is signalled
//   lazy              while set, commands that have run once are not run again, and so take no time
//   cached            the bytes that the last pipeline cache began with
#include <vulkan/vk_layer.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

struct Allocation {
  char* real = nullptr;
  std::vector<char> shadow;  // What the host sees of incoherent memory.
};

struct State {
  std::recursive_mutex mutex;
  std::map<std::string, int64_t> knobs;
  std::map<std::string, PFN_vkVoidFunction> next;
  std::map<VkDeviceMemory, Allocation> allocations;
  std::set<VkDevice> lost;
  std::map<VkQueue, VkDevice> devices;
  std::set<VkCommandBuffer> have_run;
  PFN_vkGetInstanceProcAddr find_in_instance = nullptr;
  PFN_vkGetDeviceProcAddr find_in_device = nullptr;
  VkInstance instance = nullptr;
};
State& state = *new State;  // Threads may outlast the process's static objects.

int64_t add(const std::string& knob, int64_t amount = 0) {
  const std::lock_guard lock(state.mutex);
  return state.knobs[knob] += amount;
}

bool is(const char* word) {
  const char* words = std::getenv("TWITE_TEST_DEVICE");
  return words != nullptr && std::strstr(words, word) != nullptr;
}

void nap(int64_t milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

PFN_vkVoidFunction next_of(const char* name) {
  const std::lock_guard lock(state.mutex);
  return state.next.at(name);
}
#define NEXT(name) reinterpret_cast<PFN_##name>(next_of(#name))

// What a call gives instead of doing its work, or VK_SUCCESS.
VkResult trouble(const std::string& name, VkDevice device = nullptr) {
  const int64_t number = add("calls." + name, 1);
  while (add("hang." + name) != 0) {
    nap(1);
    if (name == "vkWaitForFences") return VK_TIMEOUT;
  }
  const std::lock_guard lock(state.mutex);
  if (number == add("lose." + name)) state.lost.insert(device);
  if (state.lost.contains(device)) return VK_ERROR_DEVICE_LOST;
  // The number of waits depends on time.
  const bool fails = name != "vkWaitForFences" && add("calls", 1) == add("fail");
  return fails ? VK_ERROR_OUT_OF_DEVICE_MEMORY : VK_SUCCESS;
}

// ---- The device's looks

void disguise(VkPhysicalDeviceProperties& device) {
  if (is("hardware")) device.deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  if (is("discrete")) device.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (is("old")) device.apiVersion = VK_API_VERSION_1_0;
  VkPhysicalDeviceLimits& limits = device.limits;
  limits.nonCoherentAtomSize = 256;
  if (is("minimal")) {
    limits.maxStorageBufferRange = 1 << 27;
    limits.maxPushConstantsSize = 128;
    limits.maxMemoryAllocationCount = 4096;
    limits.maxBoundDescriptorSets = 4;
    limits.maxPerStageDescriptorStorageBuffers = 4;
    limits.maxDescriptorSetStorageBuffers = 24;
    limits.maxComputeSharedMemorySize = 16384;
    limits.maxComputeWorkGroupInvocations = 128;
    limits.minStorageBufferOffsetAlignment = 256;
    std::ranges::fill(limits.maxComputeWorkGroupCount, 65535);
    std::ranges::fill(limits.maxComputeWorkGroupSize, 128);
    limits.maxComputeWorkGroupSize[2] = 64;
  }
  if (is("cramped")) limits.maxStorageBufferRange = 1 << 16;
  if (is("narrow")) std::ranges::fill(limits.maxComputeWorkGroupCount, 3);
}

void disguise(VkPhysicalDeviceMemoryProperties& memory) {
  const VkMemoryPropertyFlags host = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                     VK_MEMORY_PROPERTY_HOST_CACHED_BIT |
                                     (is("incoherent") ? 0 : VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
  memory.memoryTypeCount = 2;
  memory.memoryTypes[0] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0};
  memory.memoryTypes[1] = {host | (is("discrete") ? 0 : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), 0};
}

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  NEXT(vkGetPhysicalDeviceProperties)(device, properties);
  disguise(*properties);
}

void get_properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  NEXT(vkGetPhysicalDeviceProperties2)(device, properties);
  disguise(properties->properties);
}

void get_features2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* features) {
  NEXT(vkGetPhysicalDeviceFeatures2)(device, features);
  if (!is("minimal")) return;
  features->features = {.robustBufferAccess = VK_TRUE};
  for (auto* each = static_cast<VkBaseOutStructure*>(features->pNext); each != nullptr;
       each = each->pNext) {
    if (each->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES) continue;
    *reinterpret_cast<VkPhysicalDevice16BitStorageFeatures*>(each) = {each->sType, each->pNext};
  }
}

void get_memory_types(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* memory) {
  NEXT(vkGetPhysicalDeviceMemoryProperties)(device, memory);
  disguise(*memory);
}

// ---- Memory. The device below has one type, which is all things at once.

void get_requirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
  NEXT(vkGetBufferMemoryRequirements)(device, buffer, needs);
  needs->memoryTypeBits = 3;
}

// New memory is full of NaNs, which show a shader that counts on zeros.
VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info,
                  const VkAllocationCallbacks* callbacks, VkDeviceMemory* memory) {
  if (const VkResult result = trouble("vkAllocateMemory")) return result;
  VkMemoryAllocateInfo below = *info;
  below.memoryTypeIndex = 0;
  if (const VkResult result = NEXT(vkAllocateMemory)(device, &below, callbacks, memory)) {
    return result;
  }
  void* real = nullptr;
  NEXT(vkMapMemory)(device, *memory, 0, VK_WHOLE_SIZE, 0, &real);
  std::memset(real, 0xFF, info->allocationSize);
  const std::lock_guard lock(state.mutex);
  state.allocations[*memory] = {static_cast<char*>(real),
                                std::vector<char>(is("incoherent") ? info->allocationSize : 0, -1)};
  add("live", 1);
  return VK_SUCCESS;
}

void free_memory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* callbacks) {
  const std::lock_guard lock(state.mutex);
  add("live", -static_cast<int64_t>(state.allocations.erase(memory)));
  NEXT(vkFreeMemory)(device, memory, callbacks);
}

VkResult map(VkDevice /*device*/, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize /*size*/,
             VkMemoryMapFlags /*flags*/, void** address) {
  if (const VkResult result = trouble("vkMapMemory")) return result;
  const std::lock_guard lock(state.mutex);
  Allocation& allocation = state.allocations.at(memory);
  *address = (allocation.shadow.empty() ? allocation.real : allocation.shadow.data()) + offset;
  return VK_SUCCESS;
}

template <bool kFlush>
VkResult synchronize(VkDevice /*device*/, uint32_t count, const VkMappedMemoryRange* ranges) {
  if (const VkResult result =
          trouble(kFlush ? "vkFlushMappedMemoryRanges" : "vkInvalidateMappedMemoryRanges")) {
    return result;
  }
  const std::lock_guard lock(state.mutex);
  for (const VkMappedMemoryRange* range = ranges; range != ranges + count; ++range) {
    Allocation& allocation = state.allocations.at(range->memory);
    if (allocation.shadow.empty()) continue;
    char* host = allocation.shadow.data() + range->offset;
    char* real = allocation.real + range->offset;
    std::memcpy(kFlush ? real : host, kFlush ? host : real, range->size);
  }
  return VK_SUCCESS;
}

// ---- Work

void get_queue(VkDevice device, uint32_t family, uint32_t index, VkQueue* queue) {
  NEXT(vkGetDeviceQueue)(device, family, index, queue);
  const std::lock_guard lock(state.mutex);
  state.devices[*queue] = device;
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
  std::unique_lock lock(state.mutex);
  VkDevice device = state.devices.at(queue);
  const bool again = add("lazy") != 0 && !state.have_run.insert(infos->pCommandBuffers[0]).second;
  lock.unlock();
  if (const VkResult result = trouble("vkQueueSubmit", device)) {
    // Such work has begun, and so a wait for it ends.
    if (result == VK_ERROR_DEVICE_LOST) NEXT(vkQueueSubmit)(queue, count, infos, fence);
    return result;
  }
  nap(add("delay"));
  return NEXT(vkQueueSubmit)(queue, again || add("drop") != 0 ? 0 : count, infos, fence);
}

VkResult wait(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 all, uint64_t time) {
  const VkResult result = trouble("vkWaitForFences", device);
  if (result == VK_TIMEOUT) return result;
  // A device that is lost has stopped working.
  const VkResult below =
      NEXT(vkWaitForFences)(device, count, fences, all, result == VK_SUCCESS ? time : UINT64_MAX);
  return result == VK_SUCCESS ? below : result;
}

VkResult event_status(VkDevice device, VkEvent event) {
  return add("lazy") != 0 ? VK_EVENT_SET : NEXT(vkGetEventStatus)(device, event);
}

void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  if (add("idle") == 0) NEXT(vkCmdDispatch)(commands, x, y, z);
}

VkResult create_cache(VkDevice device, const VkPipelineCacheCreateInfo* info,
                      const VkAllocationCallbacks* callbacks, VkPipelineCache* cache) {
  if (const VkResult result = trouble("vkCreatePipelineCache")) return result;
  add("cached", static_cast<int64_t>(info->initialDataSize) - add("cached"));
  add("live", 1);
  return NEXT(vkCreatePipelineCache)(device, info, callbacks, cache);
}

// ---- The other calls are only counted, or fail

template <size_t kSize>
struct Name {
  constexpr Name(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }
  char text[kSize]{};
};

template <Name kName, int kObjects, class Result, class... Arguments>
auto counted(Result (* /*type*/)(Arguments...)) -> Result (*)(Arguments...) {
  return [](Arguments... arguments) {
    if constexpr (std::is_void_v<Result>) {
      add(std::string("calls.") + kName.text, 1);
    } else if (const VkResult result = trouble(kName.text)) {
      return result;
    }
    add("live", kObjects);
    return reinterpret_cast<Result (*)(Arguments...)>(next_of(kName.text))(arguments...);
  };
}

// ---- The loader's protocol

template <class Link, class Info>
Link* next_link(const Info* info, VkStructureType type) {
  auto* link = static_cast<Link*>(const_cast<void*>(info->pNext));
  while (link->sType != type || link->function != VK_LAYER_LINK_INFO) {
    link = static_cast<Link*>(const_cast<void*>(link->pNext));
  }
  return link;
}

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* callbacks,
                         VkInstance* instance) {
  if (const VkResult result = trouble("vkCreateInstance")) return result;
  auto& link =
      next_link<VkLayerInstanceCreateInfo>(info, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
          ->u.pLayerInfo;
  state.find_in_instance = std::exchange(link, link->pNext)->pfnNextGetInstanceProcAddr;
  const VkResult result = reinterpret_cast<PFN_vkCreateInstance>(
      state.find_in_instance(nullptr, "vkCreateInstance"))(info, callbacks, instance);
  state.instance = *instance;
  return result;
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* callbacks, VkDevice* device) {
  if (const VkResult result = trouble("vkCreateDevice")) return result;
  auto& link = next_link<VkLayerDeviceCreateInfo>(info, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
                   ->u.pLayerInfo;
  state.find_in_device = std::exchange(link, link->pNext)->pfnNextGetDeviceProcAddr;
  const VkResult result = reinterpret_cast<PFN_vkCreateDevice>(
      state.find_in_instance(state.instance, "vkCreateDevice"))(physical, info, callbacks, device);
  const std::lock_guard lock(state.mutex);
  state.lost.erase(*device);
  return result;
}

PFN_vkVoidFunction find_in_device(VkDevice device, const char* name);
PFN_vkVoidFunction find_in_instance(VkInstance instance, const char* name);

#define HOOK(name, hook) \
  {#name, reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_##name>(hook))}
#define COUNTED(name, objects) HOOK(name, (counted<#name, objects>(PFN_##name{})))
#define OBJECT(name) COUNTED(vkCreate##name, 1), COUNTED(vkDestroy##name, -1)

const std::map<std::string, PFN_vkVoidFunction> kHooks = {
    HOOK(vkGetInstanceProcAddr, find_in_instance),
    HOOK(vkGetDeviceProcAddr, find_in_device),
    HOOK(vkCreateInstance, create_instance),
    HOOK(vkCreateDevice, create_device),
    HOOK(vkGetPhysicalDeviceProperties, get_properties),
    HOOK(vkGetPhysicalDeviceProperties2, get_properties2),
    HOOK(vkGetPhysicalDeviceFeatures2, get_features2),
    HOOK(vkGetPhysicalDeviceMemoryProperties, get_memory_types),
    HOOK(vkGetBufferMemoryRequirements, get_requirements),
    HOOK(vkAllocateMemory, allocate),
    HOOK(vkFreeMemory, free_memory),
    HOOK(vkMapMemory, map),
    HOOK(vkFlushMappedMemoryRanges, synchronize<true>),
    HOOK(vkInvalidateMappedMemoryRanges, synchronize<false>),
    HOOK(vkGetDeviceQueue, get_queue),
    HOOK(vkQueueSubmit, submit),
    HOOK(vkWaitForFences, wait),
    HOOK(vkGetEventStatus, event_status),
    HOOK(vkCmdDispatch, dispatch),
    HOOK(vkCreatePipelineCache, create_cache),
    COUNTED(vkDestroyPipelineCache, -1),
    OBJECT(Buffer),
    OBJECT(CommandPool),
    OBJECT(DescriptorPool),
    OBJECT(Event),
    OBJECT(Fence),
    OBJECT(QueryPool),
    OBJECT(ShaderModule),
    COUNTED(vkCreateDescriptorSetLayout, 0),  // These three stay with the process's device.
    COUNTED(vkCreatePipelineLayout, 0),
    COUNTED(vkCreateComputePipelines, 0),
    COUNTED(vkAllocateCommandBuffers, 0),
    COUNTED(vkAllocateDescriptorSets, 0),
    COUNTED(vkBindBufferMemory, 0),
    COUNTED(vkCmdCopyBuffer, 0),
    COUNTED(vkCmdPipelineBarrier, 0),
};

PFN_vkVoidFunction intercept(const char* name, PFN_vkVoidFunction below) {
  const auto hook = kHooks.find(name);
  if (hook == kHooks.end() || below == nullptr) return below;
  const std::lock_guard lock(state.mutex);
  state.next[name] = below;
  return hook->second;
}

PFN_vkVoidFunction find_in_device(VkDevice device, const char* name) {
  return intercept(name, state.find_in_device(device, name));
}

PFN_vkVoidFunction find_in_instance(VkInstance instance, const char* name) {
  const std::string_view wanted = name;
  if (wanted == "vkCreateInstance" || wanted == "vkCreateDevice") return kHooks.at(name);
  const PFN_vkVoidFunction below = state.find_in_instance(instance, name);
  return wanted.starts_with("vkGetPhysicalDevice") ? intercept(name, below) : below;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

VkResult twite_negotiate(VkNegotiateLayerInterface* interface) {
  interface->loaderLayerInterfaceVersion = 2;
  interface->pfnGetInstanceProcAddr = find_in_instance;
  interface->pfnGetDeviceProcAddr = find_in_device;
  interface->pfnGetPhysicalDeviceProcAddr = nullptr;
  return VK_SUCCESS;
}

int64_t twite_knob(const char* name) { return add(name); }

void twite_turn(const char* name, int64_t value) {
  const std::lock_guard lock(state.mutex);
  state.knobs[name] = value;
}
}
#pragma GCC visibility pop
