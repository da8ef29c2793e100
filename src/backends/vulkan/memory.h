// One buffer, with an allocation of its own.
#pragma once

#include <optional>

#include "backends/vulkan/device.h"
#include "base/memory_charge.h"

namespace twite::vulkan {

class Memory {
 public:
  enum class Use : uint8_t {
    kShaders,  // The host can reach it too, unless the device is a discrete card.
    kStaging,
  };
  // `bytes` is a multiple of kSlotAlignment. What the host can reach counts against its limit.
  Memory(std::shared_ptr<Device> device, int64_t bytes, Use use);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  VkBuffer buffer() const { return *buffer_; }
  int64_t bytes() const { return bytes_; }
  std::byte* host() const { return host_; }  // Null if the host cannot reach it.

  // After the host has written these bytes, and before it reads them. They are rounded outwards to
  // multiples of kSlotAlignment.
  void flush(int64_t offset, int64_t bytes) const;
  void invalidate(int64_t offset, int64_t bytes) const;

 private:
  void synchronize(PFN_vkFlushMappedMemoryRanges call, int64_t offset, int64_t bytes) const;

  std::shared_ptr<Device> device_;
  int64_t bytes_;
  std::optional<MemoryCharge> charge_;
  Owned<VkDeviceMemory, &Api::AllocateMemory, &Api::FreeMemory> allocation_;
  TWITE_OWNED(Buffer) buffer_;
  std::byte* host_ = nullptr;
  bool coherent_ = true;
};

// Bytes within a Memory.
struct Place {
  std::shared_ptr<const Memory> memory;
  int64_t offset = 0;
  int64_t bytes = 0;
};

}  // namespace twite::vulkan
