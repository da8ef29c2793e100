// The logical device that all models share, and the ownership of what is made on it.
#pragma once

#include <atomic>
#include <mutex>

#include "backends/vulkan/api.h"

namespace twite::vulkan {

// Owns one object of a device, which must outlive it.
template <class Handle, auto kCreate, auto kDestroy>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { reset(); }

  template <class Info>
  [[nodiscard]] VkResult create(VkDevice device, const Info& info) {
    Handle handle{};
    const VkResult result = (vk.*kCreate)(device, &info, nullptr, &handle);
    if (result == VK_SUCCESS) adopt(device, handle);
    return result;
  }
  void adopt(VkDevice device, Handle handle) {
    reset();
    device_ = device;
    handle_ = handle;
  }
  void reset() {
    if (device_ != nullptr && driver_is_usable()) (vk.*kDestroy)(device_, handle_, nullptr);
    device_ = nullptr;
    handle_ = {};
  }

  const Handle& operator*() const { return handle_; }
  explicit operator bool() const { return device_ != nullptr; }

 private:
  VkDevice device_ = nullptr;
  Handle handle_{};
};

#define TWITE_OWNED(name) Owned<Vk##name, &Api::Create##name, &Api::Destroy##name>

struct Pipeline {
  const Shader* shader = nullptr;
  bool half = false;
  std::vector<uint32_t> constants;
  Owned<VkPipeline, nullptr, &Api::DestroyPipeline> handle;
};

// Safe to use from many threads.
class Device {
 public:
  // The one in use, which stays until the process ends, or a new one if that was lost or has hung.
  static std::shared_ptr<Device> of(const Adapter& adapter, const Patience& patience);

  explicit Device(Adapter physical);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  VkDevice handle() const { return handle_.get(); }
  VkDescriptorSetLayout set_layout() const { return *set_layout_; }
  VkPipelineLayout pipeline_layout() const { return *pipeline_layout_; }

  // As the free function, and it notes a loss.
  void check(VkResult result, const char* action);
  [[noreturn]] void give_up(const Patience& patience);

  VkResult submit(VkCommandBuffer commands, VkFence fence, const Patience& patience);

  // Null if there is none yet.
  std::shared_ptr<const Pipeline> find_pipeline(const Pipeline& like);
  void keep_pipeline(std::shared_ptr<const Pipeline> pipeline);

  const Adapter adapter;
  VkPhysicalDeviceMemoryProperties memory_types{};
  std::atomic<uint32_t> allocations{0};

 private:
  struct Destroy {
    void operator()(VkDevice device) const;
  };
  std::unique_ptr<VkDevice_T, Destroy> handle_;
  TWITE_OWNED(DescriptorSetLayout) set_layout_;
  TWITE_OWNED(PipelineLayout) pipeline_layout_;
  VkQueue queue_ = nullptr;
  std::mutex queue_mutex_;
  std::atomic<bool> lost_{false};
  std::atomic<bool> hung_{false};
  std::mutex pipelines_mutex_;
  std::vector<std::shared_ptr<const Pipeline>> pipelines_;  // The oldest comes first.
};

}  // namespace twite::vulkan
