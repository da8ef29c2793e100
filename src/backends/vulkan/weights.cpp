#include "backends/vulkan/weights.h"

#include "base/checked.h"

namespace twite::vulkan {

std::shared_ptr<const Place> WeightStore::get(const std::vector<int64_t>& key, int64_t bytes,
                                              FunctionRef<void(const Place&)> fill) {
  std::unique_lock lock(mutex_);
  for (const Entry& entry : entries_) {
    if (entry.key != key) continue;
    if (auto place = entry.place.lock()) return place;
  }
  auto place = std::make_shared<const Place>(allocate(round_up(bytes, kSlotAlignment)));
  lock.unlock();
  fill(*place);
  lock.lock();
  if (entries_.size() == entries_.capacity()) {
    std::erase_if(entries_, [](const Entry& entry) { return entry.place.expired(); });
  }
  entries_.push_back({key, place});
  return place;
}

Place WeightStore::allocate(int64_t bytes) {
  std::shared_ptr<const Memory> chunk = chunk_.lock();
  if (!chunk || chunk_used_ + bytes > chunk->bytes()) {
    // Chunks grow with the model, so that a small one wastes little and a large one has few.
    const int64_t size =
        round_up(std::clamp<int64_t>(allocated_ / 4, 1 << 18, 1 << 24), kSlotAlignment);
    const bool alone = bytes > size / 2;
    chunk = std::make_shared<const Memory>(device_, alone ? bytes : size, Memory::Use::kShaders);
    allocated_ += chunk->bytes();
    if (alone) return {chunk, 0, bytes};
    chunk_ = chunk;
    chunk_used_ = 0;
  }
  return {chunk, std::exchange(chunk_used_, chunk_used_ + bytes), bytes};
}

Tenancy::Tenancy(const std::shared_ptr<Device>& shared, DeviceOptions wishes)
    : device(shared), options(std::move(wishes)), traits(shared->adapter.traits), weights(shared) {
  // Who asks for bf16 needs its range, which only float32 has.
  traits.half = traits.half && options.precision == Precision::kF16;
}

}  // namespace twite::vulkan
