#include "backends/memory_plan.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/checked.h"
#include "support/failure.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

using Blocks = std::vector<Block>;

// The definitions themselves, in quadratic time.
bool any_overlap(const Blocks& blocks, const std::vector<int64_t>& offsets) {
  for (size_t a = 0; a < blocks.size(); ++a) {
    for (size_t b = 0; b < a; ++b) {
      const bool together = blocks[a].first <= blocks[b].last && blocks[b].first <= blocks[a].last;
      const int64_t end = std::min(offsets[a] + blocks[a].bytes, offsets[b] + blocks[b].bytes);
      if (together && std::max(offsets[a], offsets[b]) < end) return true;
    }
  }
  return false;
}

int64_t live_peak(const Blocks& blocks) {
  int64_t peak = 0;
  for (const Block& born : blocks) {
    int64_t live = 0;
    for (const Block& block : blocks) {
      if (block.first <= born.first && born.first <= block.last) {
        live += round_up(block.bytes, kAlignment);
      }
    }
    peak = std::max(peak, live);
  }
  return peak;
}

// Like a network's: most results are read at once, some skip far ahead, and some steps have
// scratch.
Blocks random_blocks(Random& random, int steps) {
  const double spread = random.pick({1.0, 4.0, 12.0});
  const double skips = random.pick({0.0, 0.2, 0.6, 1.0});
  const auto bytes = [&] { return std::llround(std::exp2(random.real(20 - spread, 20))); };
  Blocks blocks;
  for (int step = 0; step < steps; ++step) {
    const int64_t life = random.chance(skips) ? random.integer(1, steps) : 1;
    blocks.push_back({random.chance(0.03) ? 0 : bytes(), step, step + static_cast<int>(life)});
    if (random.chance(0.3)) blocks.push_back({bytes(), step, step});
  }
  return blocks;
}

TEST(MemoryPlan, RandomLifetimesFitCloseToTheirPeak) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const Blocks blocks = random_blocks(random, static_cast<int>(random.integer(1, 80)));
    const MemoryPlan plan = plan_memory(blocks);
    EXPECT_FALSE(any_overlap(blocks, plan.offsets)) << seed;
    EXPECT_EQ(plan.peak_live_bytes, live_peak(blocks)) << seed;
    EXPECT_LE(plan.arena_bytes * 4, plan.peak_live_bytes * 5) << seed;
  }
}

TEST(MemoryPlan, AChainThatGrowsOrShrinksWastesNothing) {
  for (const bool grows : {true, false}) {
    Blocks blocks;
    for (int step = 0; step < 12; ++step) {
      blocks.push_back({int64_t{64} << (grows ? step : 12 - step), step, step + 1});
    }
    const MemoryPlan plan = plan_memory(blocks);
    EXPECT_LE(plan.arena_bytes, live_peak(blocks) + (live_peak(blocks) / 32));
  }
}

TEST(MemoryPlan, TakesVeryManyBlocksThatAreLiveTogether) {
  Blocks blocks;
  constexpr int kSteps = 50'000;
  for (int step = 0; step < kSteps; ++step) {
    blocks.push_back({int64_t{64} * (1 + (step % 7)), step, step % 2 == 0 ? kSteps : step + 1});
  }
  const MemoryPlan plan = plan_memory(blocks);
  EXPECT_LE(plan.arena_bytes * 4, plan.peak_live_bytes * 5);
}

TEST(MemoryPlan, NothingNeedsNoArenaAndTooMuchIsAnError) {
  EXPECT_EQ(plan_memory({}).arena_bytes, 0);
  EXPECT_EQ(plan_memory(Blocks{{0, 0, 5}}).arena_bytes, 0);
  expect_failure(Code::kLimitExceeded, "", [] { plan_memory(Blocks(3, {INT64_MAX / 2, 0, 1})); });
}

TEST(PlanVerifier, NamesEachKindOfFault) {
  const Blocks blocks = {{100, 0, 1}, {64, 1, 2}, {128, 2, 2}};
  const auto expect_refused = [&](const MemoryPlan& plan, const char* why) {
    expect_failure(Code::kInternal, why, [&] { verify_plan(blocks, plan); });
  };
  verify_plan(blocks, {{0, 128, 0}, 192});
  expect_refused({{0, 64, 128}, 256}, "block 1 overlaps");
  expect_refused({{0, 128, 64}, 256}, "block 2 overlaps");
  expect_refused({{0, 128, 0}, 191}, "block 1 leaves the arena");
  expect_refused({{-128, 128, 0}, 192}, "block 0 leaves the arena");
  expect_refused({{0, 132, 0}, 256}, "block 1 is not aligned");
  expect_refused({{0, 128}, 256}, "block 2 has no offset");
}

TEST(PlanVerifier, AgreesWithTheDefinitionOnDamagedPlans) {
  int refused = 0;
  constexpr int kPlans = 300;
  for (uint64_t seed = 0; seed < kPlans; ++seed) {
    Random random(seed);
    const Blocks blocks = random_blocks(random, 12);
    MemoryPlan plan = plan_memory(blocks);
    const int64_t moved = random.integer(0, std::ssize(blocks) - 1);
    plan.offsets[moved] = random.integer(0, plan.arena_bytes / 64) * 64;
    plan.arena_bytes *= 2;
    if (any_overlap(blocks, plan.offsets)) {
      expect_failure(Code::kInternal, "overlaps", [&] { verify_plan(blocks, plan); });
      ++refused;
    } else {
      verify_plan(blocks, plan);
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, kPlans);
}

}  // namespace
}  // namespace twite::test
