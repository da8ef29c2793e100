#include "base/memory.h"

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/limits.h"
#include "base/memory_charge.h"
#include "base/os.h"
#include "base/page_stock.h"

namespace twite {
namespace {

std::atomic<uint64_t> bytes_in_use{0};
std::atomic<uint64_t> buffer_count{0};

void charge(uint64_t bytes) {
  const uint64_t limit = limit_on(LimitKind::kMemory);
  uint64_t used = bytes_in_use.load();
  do {
    if (bytes > limit - std::min(used, limit)) {
      const bool is_chosen = limit != os::physical_memory();
      fail(Code::kOutOfMemory, "out of memory: ", bytes, " bytes are needed, with ", used,
           " in use, and ", is_chosen ? "the memory limit is " : "the device has ", limit,
           is_chosen ? how_to_raise(LimitKind::kMemory) : "");
    }
  } while (!bytes_in_use.compare_exchange_weak(used, used + bytes));
}

}  // namespace

Buffer::Buffer(size_t bytes) : size_(bytes) {
  charge(bytes);
  data_ = PageStock::take_from_the_one_in_use(bytes);
  if (data_ == nullptr) data_ = static_cast<std::byte*>(os::allocate(std::max<size_t>(bytes, 1)));
  if (data_ == nullptr) {
    bytes_in_use -= bytes;
    fail(Code::kOutOfMemory, "out of memory: the system refused ", bytes, " bytes");
  }
  ++buffer_count;
}

Buffer::~Buffer() {
  if (data_ == nullptr) return;
  os::release(data_, std::max<size_t>(size_, 1));
  bytes_in_use -= size_;
}

MemoryCharge::MemoryCharge(uint64_t bytes) : bytes_(bytes) { charge(bytes); }
MemoryCharge::~MemoryCharge() { bytes_in_use -= bytes_; }

void require_within_memory_limit(uint64_t bytes) {
  if (bytes <= limit_on(LimitKind::kMemory)) return;
  const MemoryCharge refused(bytes);
}

uint64_t memory_left() {
  const uint64_t limit = limit_on(LimitKind::kMemory);
  return limit - std::min(bytes_in_use.load(), limit);
}

uint64_t memory_in_use() { return bytes_in_use; }
uint64_t buffers_allocated() { return buffer_count; }

}  // namespace twite
