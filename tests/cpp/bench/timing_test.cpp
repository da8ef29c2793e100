// The statistics and the stopping rule, on a clock that only the work moves.

#include "bench/timing.h"

#include <gtest/gtest.h>

#include <functional>
#include <numeric>

#include "base/draws.h"
#include "bench/statistics.h"
#include "support/folder.h"

namespace twite::bench {
namespace {

struct Played {
  Timing timing;
  double seconds = 0;
};

// `milliseconds` gives each run's time, from the seconds that have passed.
Played play(const StoppingRule& rule, const std::function<double(double)>& milliseconds,
            double first_run = 0, size_t most_windows = SIZE_MAX) {
  const test::TemporaryFolder empty;
  int64_t now = 0;
  size_t windows = 0;
  Timing timing = time_runs(
      {[&] { return now; },
       [&] { now += std::llround(1e6 * milliseconds(static_cast<double>(now) * 1e-9)); }, [] {},
       [&](const Window&) { return ++windows < most_windows; }, os::Sensors(empty.path().c_str())},
      rule, first_run);
  return {std::move(timing), static_cast<double>(now) * 1e-9};
}

auto always(double milliseconds) {
  return [=](double) { return milliseconds; };
}

TEST(BenchStatistics, QuantilesAreNumPys) {
  const Distribution values(std::vector<double>{7, 1, 30, 4, 2, 12});
  EXPECT_DOUBLE_EQ(values.median(), 5.5);
  EXPECT_DOUBLE_EQ(values.quantile(0.9), 21);
  EXPECT_NEAR(values.quantile(0.99), 29.1, 1e-12);
  EXPECT_EQ(values.quantile(0), 1);
  EXPECT_EQ(values.quantile(1), 30);
  EXPECT_EQ(Distribution(std::vector<double>{3}).quantile(0.99), 3);
}

// Of 100 values, the textbook's 95% interval for the median is from the 40th to the 61st.
TEST(BenchStatistics, TheIntervalIsThatOfTheRanks) {
  std::vector<double> values(100);
  std::iota(values.rbegin(), values.rend(), 1.0);
  EXPECT_DOUBLE_EQ(Distribution(values).uncertainty(), (61 - 40) / 2.0 / 50.5);
  EXPECT_TRUE(std::isnan(Distribution(std::span(values).first(7)).uncertainty()));
  EXPECT_FALSE(is_stable(std::vector<double>(7, 1.0)));
  EXPECT_TRUE(is_stable(std::vector<double>(8, 1.0)));
}

TEST(BenchTiming, SteadyWorkStopsAfterASecond) {
  const auto [timing, seconds] = play({}, always(8));
  EXPECT_EQ(timing.warmup_runs, 32);
  EXPECT_EQ(timing.runs, 125);
  EXPECT_DOUBLE_EQ(timing.min, 0.008);
  EXPECT_TRUE(std::isnan(timing.clock_mhz.first));
}

TEST(BenchTiming, WarmingUpIsNotTimed) {
  const auto cold_start = [](double now) { return now < 0.2 ? 50.0 : 5.0; };
  EXPECT_DOUBLE_EQ(play({}, cold_start).timing.max, 0.005);
  EXPECT_DOUBLE_EQ(play({.warmup = 0}, cold_start).timing.max, 0.05);
}

TEST(BenchTiming, NoiseTakesLongerAndOutliersDoNot) {
  Draws draws;
  const double noisy = play({}, [&](double) { return 9 + (2 * draws.unit()); }).seconds;
  EXPECT_GT(noisy, 2);
  EXPECT_LT(noisy, 9);
  EXPECT_LT(play({}, [&](double) { return draws.below(20) == 0 ? 30.0 : 10.0; }).seconds, 1.5);
}

TEST(BenchTiming, DriftIsNeverStableAndTheLimitHolds) {
  const auto drifting = [](double now) { return 0.1 + (0.01 * now); };
  const auto [timing, seconds] = play({}, drifting);
  EXPECT_LE(Distribution(timing.samples).uncertainty(), 0.01);
  EXPECT_FALSE(is_stable(timing.samples));
  EXPECT_NEAR(seconds, 10, 0.001);
  EXPECT_NEAR(play({.max_time = 3}, drifting).seconds, 3, 0.001);
}

TEST(BenchTiming, ASlowModelStaysInTheLimitButRunsOnce) {
  EXPECT_DOUBLE_EQ(play({}, always(3000), 3).seconds, 9);
  const Timing timing = play({}, always(60'000), 60).timing;
  EXPECT_EQ(timing.warmup_runs, 0);
  EXPECT_EQ(timing.runs, 1);
}

TEST(BenchTiming, ACountOrADurationIsExact) {
  EXPECT_DOUBLE_EQ(play({.warmup = 3, .runs = 5000}, always(10)).seconds, 50.03);
  EXPECT_EQ(play({.duration = 20}, always(10)).timing.runs, 2000);
  EXPECT_EQ(play({.runs = 7, .duration = 20}, always(10)).timing.runs, 7);
  EXPECT_EQ(play({.runs = 7000, .duration = 1}, always(10)).timing.runs, 100);
  EXPECT_EQ(play({.duration = 10}, always(10), 0, 3).timing.runs, 150);
}

TEST(BenchTiming, WindowsShowThrottling) {
  const Timing timing =
      play({.warmup = 0, .duration = 300}, [](double now) { return now < 99.99 ? 10 : 20; }).timing;
  ASSERT_EQ(timing.windows.size(), 30U);
  for (size_t i = 0; i < 30; ++i) {
    EXPECT_NEAR(timing.windows[i].start, 10.0 * static_cast<double>(i), 0.021);
    EXPECT_DOUBLE_EQ(timing.windows[i].median, i < 10 ? 0.01 : 0.02);
  }
}

TEST(BenchTiming, ManyRunsAreThinnedEvenly) {
  int run = 0;
  const auto rising = [&](double) { return 1e-6 * ++run; };
  const Timing timing = play({.warmup = 0, .runs = 300'000}, rising).timing;
  ASSERT_EQ(timing.samples.size(), 75'000U);
  for (const size_t i : {0, 1, 40'000, 74'999}) {
    EXPECT_DOUBLE_EQ(timing.samples[i], 1e-9 * static_cast<double>((4 * i) + 1));
  }
  EXPECT_DOUBLE_EQ(timing.max, 300'000e-9);
}

}  // namespace
}  // namespace twite::bench
