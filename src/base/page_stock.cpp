#include "base/page_stock.h"

#include <algorithm>

#include "base/memory_charge.h"
#include "base/pages.h"

namespace twite {
namespace {

// Small pages are made resident so many bytes at a time.
constexpr size_t kPopulatedPart = size_t{256} << 10;

PageStock* stock_in_use() { return static_cast<PageStock*>(os::thread_stock()); }

}  // namespace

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
  const uint64_t end = std::min<uint64_t>({bytes, size_, memory_left()});
  size_t first = resident_;
  do {
    if (first >= end) return false;
  } while (!resident_.compare_exchange_weak(first, first + os::kHugePage));
  fault_in_at(first, std::min(static_cast<size_t>(end) - first, os::kHugePage));
  return true;
}

void PageStock::fault_in_beside(FunctionRef<void()> work, uint64_t bytes, Team& team) {
  std::atomic<bool> done = false;
  if (team.size() > 1 && !empty()) {
    team.parallel_for(2, [&](int64_t /*task*/, int worker) {
      while (worker != 0 && !done && fault_in_next(bytes)) team.poll();
      if (worker != 0 || done) return;
      try {
        work();
      } catch (...) {
        done = true;
        throw;
      }
      done = true;
    });
  }
  if (!done) work();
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

std::byte* PageStock::take_from_the_one_in_use(size_t bytes) {
  PageStock* stock = bytes >= os::kLeastPiece ? stock_in_use() : nullptr;
  return stock != nullptr ? stock->take(bytes) : nullptr;
}

std::byte* PageStock::take(size_t bytes) {
  const size_t page = os::page_bytes();
  size_t first = taken_;
  do {
    if (bytes > size_ - first) return nullptr;
  } while (!taken_.compare_exchange_weak(first, first + (bytes + page - 1) / page * page));
  return pages_ + first;
}

PageStock::Use::Use(PageStock* stock) : before_(stock_in_use()) { os::set_thread_stock(stock); }
PageStock::Use::~Use() { os::set_thread_stock(before_); }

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

}  // namespace twite
