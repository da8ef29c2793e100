// One model's use of a device, and the constants that it has put there.
#pragma once

#include "backends/vulkan/job.h"

namespace twite::vulkan {

// Safe to use from many threads.
class WeightStore {
 public:
  explicit WeightStore(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  // The bytes that `fill` writes, or has written for an equal key. An entry lasts as long as
  // someone holds it.
  std::shared_ptr<const Place> get(const std::vector<int64_t>& key, int64_t bytes,
                                   FunctionRef<void(const Place&)> fill);

 private:
  struct Entry {
    std::vector<int64_t> key;
    std::weak_ptr<const Place> place;
  };
  Place allocate(int64_t bytes);

  std::shared_ptr<Device> device_;
  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::weak_ptr<const Memory> chunk_;  // Small weights share allocations, of which there are few.
  int64_t chunk_used_ = 0;
  int64_t allocated_ = 0;
};

struct Tenancy {
  Tenancy(const std::shared_ptr<Device>& shared, DeviceOptions wishes);

  const std::shared_ptr<Device> device;
  const DeviceOptions options;
  Traits traits;
  WeightStore weights;
};

}  // namespace twite::vulkan
