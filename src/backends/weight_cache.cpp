#include "backends/weight_cache.h"

#include "base/page_stock.h"

namespace twite {

std::shared_ptr<const Buffer> WeightCache::get(const Constant& constant,
                                               const std::vector<int64_t>& form, size_t bytes,
                                               FunctionRef<void(std::byte*)> fill) {
  std::vector<int64_t> key = {static_cast<int64_t>(constant.fingerprint()),
                              static_cast<int64_t>(constant.dtype()), static_cast<int64_t>(bytes),
                              constant.shape().size()};
  key.insert(key.end(), constant.shape().begin(), constant.shape().end());
  key.insert(key.end(), form.begin(), form.end());
  {
    const std::lock_guard lock(mutex_);
    const auto entry = entries_.find(key);
    if (entry != entries_.end()) {
      if (auto buffer = entry->second.lock()) return buffer;
    }
  }

  // Without the lock, since `fill` takes long and may ask for another weight.
  auto buffer = std::make_shared<const Buffer>(bytes);
  const PageStock::Use none(nullptr);  // What `fill` needs for a moment would leave holes.
  fill(buffer->data());

  const std::lock_guard lock(mutex_);
  if (entries_.size() >= sweep_at_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = (2 * entries_.size()) + 16;
  }
  std::weak_ptr<const Buffer>& entry = entries_[std::move(key)];
  if (auto sooner = entry.lock()) return sooner;
  entry = buffer;
  return buffer;
}

std::shared_ptr<const Buffer> WeightCache::plain(const Constant& constant) {
  return get(constant, {}, byte_size(constant.dtype(), constant.count()), [&](std::byte* target) {
    if (constant.count() != 0) constant.read(0, constant.count(), target);
  });
}

uint64_t WeightCache::bytes() const {
  const std::lock_guard lock(mutex_);
  uint64_t total = 0;
  for (const auto& [key, entry] : entries_) {
    if (const auto buffer = entry.lock()) total += buffer->size();
  }
  return total;
}

}  // namespace twite
