#include <gtest/gtest.h>

#include <thread>

#include "base/core_classes.h"
#include "base/cpu.h"

namespace twite::test {
namespace {

using Ids = std::vector<int>;

// Two performance cores with two threads each, and four efficiency cores.
constexpr os::ClassedCore kHybrid[] = {{0x03, 1}, {0x0C, 1}, {0x10, 0},
                                       {0x20, 0}, {0x40, 0}, {0x80, 0}};

TEST(Cores, TheSlowestOfSeveralClassesIsLeftOut) {
  const os::BigCores big = os::choose_big_cores(kHybrid, 0, 0xFF);
  EXPECT_EQ(big.count, 2);
  EXPECT_EQ(big.ids, (Ids{0, 1, 2, 3}));
  const os::ClassedCore three[] = {{1, 0}, {2, 1}, {uint64_t{1} << 63, 2}};
  EXPECT_EQ(os::choose_big_cores(three, 1, UINT64_MAX).ids, (Ids{65, 127}));
}

TEST(Cores, OnlyTheAllowedOnesCount) {
  EXPECT_EQ(os::choose_big_cores(kHybrid, 0, 0x12).ids, Ids{1});
  for (const auto& [allowed, count] : {std::pair{0x70, 3}, {0x0F, 2}, {0, 1}}) {
    const os::BigCores alike = os::choose_big_cores(kHybrid, 0, allowed);
    EXPECT_EQ(alike.count, count);
    EXPECT_EQ(alike.ids, Ids{});
  }
}

TEST(Cores, ThisMachineHasSomeAndNoMoreThanItsProcessors) {
  EXPECT_GE(big_core_count(), 1);
  EXPECT_LE(big_core_count(), static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace
}  // namespace twite::test
