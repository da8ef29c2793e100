#include "base/memory.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/error.h"
#include "base/memory_charge.h"
#include "base/os.h"
#include "base/page_stock.h"
#include "base/pages.h"

namespace twite {
namespace {

// Small pages are made resident so many bytes at a time.
constexpr size_t kPopulatedPart = size_t{256} << 10;

std::atomic<uint64_t> chosen_limit{0};
std::atomic<uint64_t> bytes_in_use{0};
std::atomic<uint64_t> buffer_count{0};
thread_local PageStock* stock_in_use = nullptr;

uint64_t limit_for(uint64_t chosen) {
  static const uint64_t physical = os::physical_memory();
  return chosen != 0 ? chosen : physical;
}

void charge(uint64_t bytes) {
  const uint64_t chosen = chosen_limit.load();
  const uint64_t limit = limit_for(chosen);
  uint64_t used = bytes_in_use.load();
  do {
    if (bytes > limit - std::min(used, limit)) {
      fail(Code::kOutOfMemory, "out of memory: ", bytes, " bytes are needed, with ", used,
           " in use, and ", chosen != 0 ? "the memory limit is " : "the device has ", limit);
    }
  } while (!bytes_in_use.compare_exchange_weak(used, used + bytes));
}

}  // namespace

Buffer::Buffer(size_t bytes) : size_(bytes) {
  charge(bytes);
  if (bytes >= os::kLeastPiece && stock_in_use != nullptr) data_ = stock_in_use->take(bytes);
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

PageStock::PageStock(uint64_t expected_bytes) {
  if (expected_bytes < os::kHugePage / 2) return;
  // Padding makes weights a little larger. A 32-bit process has few addresses to spare.
  const auto expected = static_cast<size_t>(std::min<uint64_t>(expected_bytes, SIZE_MAX / 16));
  const size_t size = ((expected + expected / 4) / os::kHugePage + 2) * os::kHugePage;
  pages_ = os::reserve_pages(size);
  if (pages_ != nullptr) size_ = size;
}

PageStock::~PageStock() {
  if (taken_ < size_) os::release_pages(pages_ + taken_, size_ - taken_);
}

bool PageStock::fault_in_next(uint64_t bytes) {
  const uint64_t limit = limit_for(chosen_limit);
  const uint64_t end = std::min<uint64_t>({bytes, size_, limit - std::min(memory_in_use(), limit)});
  size_t first = resident_;
  do {
    if (first >= end) return false;
  } while (!resident_.compare_exchange_weak(first, first + os::kHugePage));
  fault_in_at(first, std::min(static_cast<size_t>(end) - first, os::kHugePage));
  return true;
}

// A huge page mostly costs a fifth of what its small ones would. But it costs several times as much
// if the system must compact memory for it, or a virtual machine get it back from its host. Small
// pages then serve, which the system may join later, and a huge one is tried now and again.
void PageStock::fault_in_at(size_t first, size_t bytes) {
  constexpr size_t kTrialPeriod = 8;
  std::byte* page = pages_ + first;
  const bool huge = huge_ns_ < 2 * small_ns_ || first / os::kHugePage % kTrialPeriod == 0;
  if (!huge) os::prefer_huge_pages(page, os::kHugePage, false);
  const int64_t start = now_ns();
  // A plain fault, and short calls, since other threads cannot map memory during a call.
  *static_cast<volatile std::byte*>(page) = std::byte{0};
  if (huge) huge_ns_ = now_ns() - start;
  for (size_t done = 0; done < bytes; done += kPopulatedPart) {
    os::populate(page + done, std::min(kPopulatedPart, bytes - done));
  }
  if (huge) return;
  if (bytes == os::kHugePage) small_ns_ = now_ns() - start;
  os::prefer_huge_pages(page, os::kHugePage, true);
}

std::byte* PageStock::take(size_t bytes) {
  const size_t page = os::page_bytes();
  size_t first = taken_;
  do {
    if (bytes > size_ - first) return nullptr;
  } while (!taken_.compare_exchange_weak(first, first + (bytes + page - 1) / page * page));
  return pages_ + first;
}

PageStock::Use::Use(PageStock* stock) : before_(std::exchange(stock_in_use, stock)) {}
PageStock::Use::~Use() { stock_in_use = before_; }

void fault_in(std::byte* data, size_t bytes, Team& team) {
  if (bytes < 2 * kPopulatedPart) return;
  const size_t huge = bytes / os::kHugePage;
  const size_t parts = (bytes % os::kHugePage + kPopulatedPart - 1) / kPopulatedPart;
  team.parallel_for(static_cast<int64_t>(huge + parts), [&](int64_t task, int /*worker*/) {
    const auto index = static_cast<size_t>(task);
    const size_t first = index < huge ? index * os::kHugePage
                                      : huge * os::kHugePage + (index - huge) * kPopulatedPart;
    os::populate(data + first,
                 index < huge ? os::kHugePage : std::min(kPopulatedPart, bytes - first));
  });
}

MemoryCharge::MemoryCharge(uint64_t bytes) : bytes_(bytes) { charge(bytes); }
MemoryCharge::~MemoryCharge() { bytes_in_use -= bytes_; }

void require_within_memory_limit(uint64_t bytes) {
  if (bytes <= limit_for(chosen_limit)) return;
  const MemoryCharge refused(bytes);
}

void set_memory_limit(uint64_t bytes) { chosen_limit = bytes; }
uint64_t memory_in_use() { return bytes_in_use; }
uint64_t buffers_allocated() { return buffer_count; }

}  // namespace twite
