#include "rl/replay.h"

#include <gtest/gtest.h>

#include <map>

namespace twite::rl {
namespace {

// A replay of observations that are one number, with a discount of one half.
class ReplayTest : public testing::Test {
 protected:
  struct Return {
    double reward;
    double discount;
    float next;
    bool operator==(const Return&) const = default;
  };

  void add(float from, const Outcome& outcome, bool random = false) {
    replay_.add({{&from, 1}, 0, random, outcome});
  }
  static Outcome on_to(float next, double reward, bool opponent_next = false) {
    return {.reward = reward, .next = {next}, .opponent_next = opponent_next};
  }
  static Outcome ends(double reward) { return {.ending = Ending::kTerminated, .reward = reward}; }

  std::vector<Sample> draw(size_t count) {
    std::vector<Sample> batch(count);
    replay_.draw(batch);
    return batch;
  }

  // By the observation that each starts from. `next` is -1 where it does not count.
  std::map<float, Return> returns() {
    std::map<float, Return> found;
    for (const Sample& sample : draw(300)) {
      const float next = sample.discount == 0 ? -1 : replay_.observation(sample.next)[0];
      found[replay_.observation(sample.frame)[0]] = {sample.reward, sample.discount, next};
    }
    return found;
  }

  using Returns = std::map<float, Return>;
  Options options_{.discount = 0.5, .n_steps = 3};
  Replay replay_{Spaces({1}, 2), options_};
};

TEST_F(ReplayTest, SumsUpToNRewardsAndStopsAtTermination) {
  add(0, on_to(1, 1));
  add(1, on_to(2, 2));
  add(2, on_to(3, 4));
  add(3, ends(16));
  add(3.5, on_to(4, 100));
  EXPECT_EQ(returns(), (Returns{{0, {3, 0.125, 3}},
                                {1, {8, 0, -1}},
                                {2, {12, 0, -1}},
                                {3, {16, 0, -1}},
                                {3.5, {100, 0.5, 4}}}));
}

TEST_F(ReplayTest, CountsTheOpponentsGainAsALoss) {
  add(0, on_to(1, 1, true));
  add(1, on_to(2, 2, false));  // The opponent moves twice.
  add(2, on_to(3, 4, true));
  EXPECT_EQ(returns(),
            (Returns{{0, {1 - 1 - 1, 0.125, 3}}, {1, {4, -0.25, 3}}, {2, {4, -0.5, 3}}}));
}

TEST_F(ReplayTest, CountsOnWhatWouldFollowATruncation) {
  add(0, on_to(1, 1));
  add(1, {.ending = Ending::kTruncated, .reward = 2, .next = {2}});
  add(2, ends(100));  // A new episode, although it starts where that one stopped.
  EXPECT_EQ(returns(), (Returns{{0, {2, 0.25, 2}}, {1, {2, 0.5, 2}}, {2, {100, 0, -1}}}));
}

TEST_F(ReplayTest, KeepsAnAbandonedEpisodeApartFromTheNext) {
  add(0, on_to(1, 1));
  add(7, ends(100));
  EXPECT_EQ(returns(), (Returns{{0, {1, 0.5, 1}}, {7, {100, 0, -1}}}));
}

TEST_F(ReplayTest, StopsBeforeARandomAction) {
  add(0, on_to(1, 1));
  add(1, on_to(2, 2), true);
  add(2, ends(4));
  EXPECT_EQ(returns(), (Returns{{0, {1, 0.5, 1}}, {1, {4, 0, -1}}, {2, {4, 0, -1}}}));
}

TEST_F(ReplayTest, ForgetsTheOldestAndNeverRunsIntoIt) {
  options_.replay_capacity = 4;
  for (int i = 0; i < 9; ++i) add(static_cast<float>(i), on_to(static_cast<float>(i + 1), 4));
  EXPECT_EQ(returns(), (Returns{{6, {7, 0.125, 9}}, {7, {6, 0.25, 9}}, {8, {4, 0.5, 9}}}));
}

TEST_F(ReplayTest, DrawsInProportionToPriorityAndWeighsThatOut) {
  options_.prioritized = true;
  options_.priority_exponent = 0.5;
  options_.importance_exponent = 1;
  // Enough steps to make it grow. All but two then get next to no priority.
  for (int i = 0; i < 70; ++i) add(static_cast<float>(i), ends(0));
  for (int i = 0; i < 70; ++i) replay_.set_error(i, 0);
  replay_.set_error(3, 1e12);
  replay_.set_error(68, -9e12);
  int larger = 0;
  for (const Sample& sample : draw(2000)) {
    ASSERT_TRUE(sample.frame == 3 || sample.frame == 68);
    larger += sample.frame == 68 ? 1 : 0;
    EXPECT_NEAR(sample.weight, sample.frame == 68 ? 1.0 / 3 : 1, 1e-9);
  }
  EXPECT_NEAR(larger, 1500, 80);  // Four standard deviations.
}

TEST_F(ReplayTest, TakesMemoryAsItFills) {
  options_.replay_capacity = 1 << 30;
  const uint64_t before = memory_in_use();
  for (int i = 0; i < 1000; ++i) add(0, ends(0));
  EXPECT_GT(memory_in_use(), before + 1000 * sizeof(float));
  EXPECT_LT(memory_in_use(), before + 100'000);
}

TEST(Priorities, NeverFindsAnEmptyPlace) {
  Priorities priorities;
  priorities.reserve(10);
  priorities.set(2, 0.1);
  priorities.set(5, 0.2);
  priorities.reserve(1000);
  EXPECT_EQ(priorities.find(0), 2);
  EXPECT_EQ(priorities.find(0.34), 5);
  EXPECT_EQ(priorities.find(1 - 0x1p-53), 5);
}

}  // namespace
}  // namespace twite::rl
