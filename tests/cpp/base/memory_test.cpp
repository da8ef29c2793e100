#include "base/memory.h"

#include <gtest/gtest.h>

#include <cstring>

#include "base/checked.h"
#include "base/limits.h"
#include "base/tensor.h"
#include "support/failure.h"

namespace twite::test {
namespace {

class MemoryBudget : public testing::Test {
 protected:
  void TearDown() override { set_limit(LimitKind::kMemory, 0); }
};

TEST(Buffer, IsAlignedWritableAndAccountedAtEverySize) {
  const uint64_t before = memory_in_use();
  // From the heap, mapped, and on huge pages.
  for (const size_t bytes : {0, 1, 1000, 512 << 10, (2 << 20) - 1, (5 << 20) + 3}) {
    const Buffer buffer(bytes);
    ASSERT_NE(buffer.data(), nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % kAlignment, 0U) << bytes;
    std::memset(buffer.data(), 1, bytes);
    EXPECT_EQ(memory_in_use(), before + bytes);
  }
  EXPECT_EQ(memory_in_use(), before);
}

TEST(Buffer, AssigningFreesTheOldBytes) {
  const uint64_t before = memory_in_use();
  Buffer buffer(100);
  buffer = Buffer(30);
  EXPECT_EQ(buffer.size(), 30U);
  EXPECT_EQ(memory_in_use(), before + 30);
}

TEST_F(MemoryBudget, CoversAllBuffersTogether) {
  set_limit(LimitKind::kMemory, memory_in_use() + 1000);
  Buffer first(600);
  const uint64_t used = memory_in_use();
  expect_failure(Code::kOutOfMemory, "the memory limit is", [] { const Buffer second(401); });
  EXPECT_EQ(memory_in_use(), used);
  EXPECT_EQ(Buffer(400).size(), 400U);
  first = Buffer();
  EXPECT_EQ(Buffer(1000).size(), 1000U);
}

TEST_F(MemoryBudget, MayBeSetBelowWhatIsInUse) {
  const Buffer held(1000);
  set_limit(LimitKind::kMemory, 10);
  expect_failure(Code::kOutOfMemory, "1 bytes are needed", [] { const Buffer more(1); });
  set_limit(LimitKind::kMemory, 0);
  EXPECT_EQ(Buffer(1).size(), 1U);
}

TEST_F(MemoryBudget, ARefusalByTheSystemIsNotCharged) {
  const uint64_t before = memory_in_use();
  set_limit(LimitKind::kMemory, INT64_MAX);
  expect_failure(Code::kOutOfMemory, "the system refused", [] {
    const Buffer huge(static_cast<size_t>(std::min<uint64_t>(SIZE_MAX / 4 * 3, INT64_MAX / 2)));
  });
  EXPECT_EQ(memory_in_use(), before);
}

TEST(Sizes, AnOverflowIsAnError) {
  constexpr int64_t kLarge = int64_t{1} << 40;
  expect_failure(Code::kLimitExceeded, "too many elements",
                 [] { const Tensor tensor(DType::kF32, {kLarge, kLarge}); });
  expect_failure(Code::kLimitExceeded, "too many elements",
                 [] { element_count({0, kLarge, kLarge}); });
  expect_failure(Code::kLimitExceeded, "", [] { byte_size(DType::kF64, INT64_MAX / 4); });
  expect_failure(Code::kLimitExceeded, "", [] { checked_add(INT64_MAX, 1); });
  expect_failure(Code::kLimitExceeded, "", [] { checked_cast<uint8_t>(-1); });
  expect_failure(Code::kLimitExceeded, "rank 13", [] { Dims::filled(kMaxRank + 1, 1); });
  expect_failure(Code::kInvalidModel, "negative", [] { element_count({2, -1}); });
}

TEST(Sizes, DivisionRoundsTowardsAnInfinity) {
  EXPECT_EQ(floor_div(-7, 2), -4);
  EXPECT_EQ(ceil_div(-7, 2), -3);
  EXPECT_EQ(ceil_div(7, 2), 4);
  EXPECT_EQ(floor_mod(-7, 3), 2);
  EXPECT_EQ(byte_size(DType::kI4, 3), 2U);
}

}  // namespace
}  // namespace twite::test
