#include "base/page_stock.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "base/limits.h"
#include "support/failure.h"

namespace twite::test {
namespace {

TEST(PageStocks, TheirBuffersOutliveThemAndEachOther) {
  const uint64_t before = memory_in_use();
  std::vector<Buffer> buffers;
  uint64_t total = 0;
  {
    PageStock stock(3 << 20);
    Team team(3);
    team.parallel_for(3, [&](int64_t /*task*/, int /*worker*/) {
      while (stock.fault_in_next((5 << 20) + 1)) team.poll();
    });
    const PageStock::Use use(&stock);
    // Too small for it, from it, and more than it has left.
    for (const size_t bytes : {100, 32 << 10, 40'001, 1, 600'000, 3 << 20, 9 << 20, 70'000}) {
      const Buffer& buffer = buffers.emplace_back(bytes);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % kAlignment, 0U) << bytes;
      std::fill_n(buffer.as<uint8_t>(), bytes, static_cast<uint8_t>(buffers.size()));
      total += bytes;
    }
  }
  EXPECT_EQ(memory_in_use(), before + total);
  for (size_t i = 0; i < buffers.size(); i += 2) buffers[i] = Buffer();
  for (size_t i = 1; i < buffers.size(); i += 2) {
    const uint8_t* data = buffers[i].as<uint8_t>();
    const auto kept = std::count(data, data + buffers[i].size(), static_cast<uint8_t>(i + 1));
    EXPECT_EQ(static_cast<size_t>(kept), buffers[i].size());
  }
  buffers.clear();
  EXPECT_EQ(memory_in_use(), before);
}

TEST(PageStocks, KeepToTheMemoryLimit) {
  const Buffer held(1000);
  PageStock stock(8 << 20);
  const PageStock::Use use(&stock);
  set_limit(LimitKind::kMemory, memory_in_use());
  EXPECT_FALSE(stock.fault_in_next(8 << 20));
  expect_failure(Code::kOutOfMemory, "the memory limit is", [] { const Buffer more(1 << 20); });
  set_limit(LimitKind::kMemory, 0);
}

}  // namespace
}  // namespace twite::test
