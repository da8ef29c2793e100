// Compiles shaders for a device, when they are first needed, through a cache on disk.
#pragma once

#include "backends/driver_thread.h"
#include "backends/vulkan/device.h"

namespace twite::vulkan {

// For one thread, and for one run of requests.
class PipelineMaker {
 public:
  PipelineMaker(std::shared_ptr<Device> device, std::string cache_folder, const Patience& patience);
  ~PipelineMaker();

  // It must not outlive the device.
  std::shared_ptr<const Pipeline> get(const Shader& shader, bool half,
                                      const std::vector<uint32_t>& constants);

  // Adds what is new to the cache.
  void save();

 private:
  class Compilation;
  std::shared_ptr<Compilation> compilation_;
  Patience patience_;
  DriverThread thread_{"vulkan"};
  bool compiled_ = false;
};

}  // namespace twite::vulkan
