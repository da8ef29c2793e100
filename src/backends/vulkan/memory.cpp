#include "backends/vulkan/memory.h"

#include "backends/vulkan/job.h"
#include "base/checked.h"

namespace twite::vulkan {
namespace {

// Higher is better, and 0 will not do. The host reads slowly from memory that it does not cache.
int merit(VkMemoryPropertyFlags flags, Memory::Use use, bool reachable) {
  const auto has = [&](VkMemoryPropertyFlags bit) { return (flags & bit) != 0 ? 1 : 0; };
  const int local = has(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  const int visible = has(VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT);
  if (flags >= VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT) return 0;  // Those are for special uses.
  if (!reachable) return local * (2 - visible);
  const int near = use == Memory::Use::kShaders ? local : 1 - local;
  return visible * (1 + 4 * near + 2 * has(VK_MEMORY_PROPERTY_HOST_CACHED_BIT) +
                    has(VK_MEMORY_PROPERTY_HOST_COHERENT_BIT));
}

}  // namespace

Memory::Memory(std::shared_ptr<Device> device, int64_t bytes, Use use)
    : device_(std::move(device)), bytes_(bytes) {
  Job::free_the_finished();
  const Adapter& adapter = device_->adapter;
  const auto size = static_cast<uint64_t>(bytes);
  if (size > adapter.max_allocation_bytes || device_->allocations >= adapter.max_allocations) {
    throw DeviceFault{str("the vulkan device cannot allocate another ", bytes, " bytes")};
  }
  const bool reachable = use == Use::kStaging || !adapter.discrete;
  try {
    if (reachable) charge_.emplace(size);
  } catch (const Failure& failure) {
    throw DeviceFault{str("the vulkan backend is ", failure.what())};
  }

  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = size,
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  constexpr const char* kAction = "hold a tensor";
  VkDevice handle = device_->handle();
  device_->check(buffer_.create(handle, info), kAction);
  VkMemoryRequirements needs{};
  vk.GetBufferMemoryRequirements(handle, *buffer_, &needs);

  // The best type's heap may be small, so the others are tried too.
  constexpr int kBestMerit = 8;
  const VkPhysicalDeviceMemoryProperties& types = device_->memory_types;
  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  for (int wanted = kBestMerit; wanted > 0; --wanted) {
    for (uint32_t i = 0; i < types.memoryTypeCount && !allocation_; ++i) {
      const VkMemoryType& type = types.memoryTypes[i];
      if ((needs.memoryTypeBits >> i & 1) == 0 ||
          merit(type.propertyFlags, use, reachable) != wanted ||
          types.memoryHeaps[type.heapIndex].size < needs.size) {
        continue;
      }
      result = allocation_.create(
          handle,
          VkMemoryAllocateInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, i});
      coherent_ = (type.propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) != 0;
    }
  }
  device_->check(result, kAction);
  device_->check(vk.BindBufferMemory(handle, *buffer_, *allocation_, 0), kAction);
  if (reachable) {
    void* address = nullptr;
    device_->check(vk.MapMemory(handle, *allocation_, 0, VK_WHOLE_SIZE, 0, &address), kAction);
    host_ = static_cast<std::byte*>(address);
  }
  ++device_->allocations;
}

Memory::~Memory() { --device_->allocations; }

void Memory::flush(int64_t offset, int64_t bytes) const {
  synchronize(vk.FlushMappedMemoryRanges, offset, bytes);
}

void Memory::invalidate(int64_t offset, int64_t bytes) const {
  synchronize(vk.InvalidateMappedMemoryRanges, offset, bytes);
}

void Memory::synchronize(PFN_vkFlushMappedMemoryRanges call, int64_t offset, int64_t bytes) const {
  if (coherent_ || bytes == 0) return;
  const int64_t begin = offset - offset % kSlotAlignment;
  const VkMappedMemoryRange range{
      VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, nullptr, *allocation_, static_cast<uint64_t>(begin),
      static_cast<uint64_t>(round_up(offset + bytes - begin, kSlotAlignment))};
  device_->check(call(device_->handle(), 1, &range), "share a tensor");
}

}  // namespace twite::vulkan
