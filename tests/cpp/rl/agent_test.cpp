#include "rl/agent.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <thread>

#include "base/limits.h"
#include "base/source.h"
#include "rl/dqn.h"
#include "rl/table.h"
#include "support/allocations.h"
#include "support/failure.h"
#include "support/folder.h"

namespace twite::rl {
namespace {

using test::expect_failure;
using Floats = std::vector<float>;

// Players take one or two of the stones in turn, and whoever takes the last one wins.
class Nim final : public Environment {
 public:
  static constexpr int kStones = 5;

  static Floats pile(int stones) {
    Floats seen(kStones);
    seen[stones - 1] = 1;
    return seen;
  }

  const Outcome& reset(uint32_t seed) override {
    return leave(1 + static_cast<int>(seed % kStones));
  }
  const Outcome& step(int64_t action) override {
    return leave(stones_ - 1 - static_cast<int>(action));
  }

 private:
  const Outcome& leave(int stones) {
    stones_ = stones;
    outcome_.ending = stones == 0 ? Ending::kTerminated : Ending::kRunning;
    outcome_.reward = stones == 0 ? 1 : 0;
    for (int i = 0; i < kStones; ++i) outcome_.next[i] = i + 1 == stones ? 1 : 0;
    outcome_.mask[1] = stones > 1 ? 1 : 0;
    return outcome_;
  }

  int stones_ = 0;
  Outcome outcome_{
      .next = Floats(kStones), .has_mask = true, .mask = {1, 1}, .opponent_next = true};
};

constexpr auto kGoOn = [](const Progress&) { return true; };

class AgentTest : public testing::TestWithParam<bool> {
 protected:
  static std::unique_ptr<Agent> make(uint64_t seed = 1) {
    Options options{.seed = seed, .discount = 0.5, .exploration_end = 0.5, .exploration_steps = 0};
    const Spaces spaces({Nim::kStones}, 2);
    if (GetParam()) {
      options.learning_rate = 1;
      return std::make_unique<Agent>(make_table(spaces, options));
    }
    options.learning_rate = 0.02;
    options.decay_updates = 50;
    options.batch_size = 8;
    options.replay_capacity = 50;
    options.prioritized = true;
    options.warmup_steps = 10;
    options.update_every = 1;
    options.target_rate = 0.5;
    options.hidden = {16};
    return std::make_unique<Agent>(make_dqn(spaces, options));
  }

  std::string saved(const Agent& agent) {
    agent.save(path_, true);
    const SourcePtr file = open_file(path_);
    std::string bytes(file->size(), 0);
    file->read(0, bytes.data(), bytes.size());
    return bytes;
  }

  test::TemporaryFolder folder_;
  std::string path_ = folder_.path() + "/agent.safetensors";
  Nim nim_;
};

INSTANTIATE_TEST_SUITE_P(, AgentTest, testing::Bool(),
                         [](const auto& run) { return run.param ? "Table" : "Dqn"; });

TEST_P(AgentTest, LearnsTheValuesOfPerfectPlay) {
  const auto agent = make();
  agent->learn(nim_, 400, kGoOn);
  // Three stones lose. Each further move halves a value and turns its sign.
  const std::vector<Floats> expected = {{-0.5, 1}, {-0.5, -0.5}, {0.25, -0.5}, {-0.125, 0.25}};
  for (int stones = 2; stones <= Nim::kStones; ++stones) {
    Floats values(2);
    agent->q_values(Nim::pile(stones), values);
    for (int action = 0; action < 2; ++action) {
      EXPECT_NEAR(values[action], expected[stones - 2][action], 0.1) << stones << " stones";
    }
  }
}

TEST_P(AgentTest, ResumesAsIfItHadNeverStopped) {
  const auto stopped = make();
  stopped->learn(nim_, 1000, [](const Progress& now) { return now.steps < 60; });
  stopped->save(path_, true);
  const auto resumed = Agent::load(path_);
  resumed->learn(nim_, 90 - resumed->status().steps, kGoOn);

  const auto whole = make();
  whole->learn(nim_, 90, kGoOn);
  EXPECT_EQ(saved(*resumed), saved(*whole));

  const auto other = make(2);
  other->learn(nim_, 90, kGoOn);
  EXPECT_NE(saved(*other), saved(*whole));
}

TEST_P(AgentTest, RefusesEachBadStepAndChangesNothing) {
  const auto agent = make();
  agent->learn(nim_, 20, kGoOn);
  const Floats one = Nim::pile(1);
  const std::vector<uint8_t> first{1, 0};
  const std::vector<uint8_t> none{0, 0};
  agent->explore(one, Mask(first));
  const std::string before = saved(*agent);

  const Floats broken{0, 0, NAN, 0, 0};
  const Outcome fine{.next = one};
  const auto refuses = [&](Code code, const char* why, const Floats& from, int action,
                           const Outcome& outcome) {
    expect_failure(code, why, [&] { agent->observe(from, action, outcome); });
  };
  refuses(Code::kNotFinite, "the observation is not finite: its element 2", broken, 0, fine);
  refuses(Code::kNotFinite, "the next observation is not finite", one, 0, {.next = broken});
  refuses(Code::kNotFinite, "the reward", one, 0, {.reward = NAN, .next = one});
  refuses(Code::kNotFinite, "the reward", one, 0, {.reward = 1e39, .next = one});
  refuses(Code::kInvalidInput, "has 1 numbers, but the agent takes 5", {1}, 0, fine);
  refuses(Code::kInvalidInput, "the next observation has 0 numbers", one, 0, {});
  refuses(Code::kInvalidInput, "the action 2 is out of range", one, 2, fine);
  refuses(Code::kInvalidInput, "the action -1 is out of range", one, -1, fine);
  refuses(Code::kInvalidInput, "the action 1 is illegal", one, 1, fine);
  refuses(Code::kInvalidInput, "no action is legal", one, 0,
          {.next = one, .has_mask = true, .mask = none});
  refuses(Code::kInvalidInput, "the legal mask has 1 entries", one, 0,
          {.next = one, .has_mask = true, .mask = {1}});
  expect_failure(Code::kNotFinite, "not finite", [&] { agent->explore(broken); });
  expect_failure(Code::kInvalidInput, "no action", [&] { agent->explore(one, Mask(none)); });
  expect_failure(Code::kInvalidInput, "no action", [&] { agent->act(one, Mask()); });
  EXPECT_EQ(saved(*agent), before);
}

TEST_P(AgentTest, AllocatesNothingOnceWarm) {
  if (!test::heap_is_watched()) GTEST_SKIP() << "this build cannot watch the heap";
  const auto agent = make();
  agent->learn(nim_, 20, kGoOn);
  const Floats two = Nim::pile(2);
  agent->act(two);
  const int64_t heap = test::heap_allocations();
  const uint64_t buffers = buffers_allocated();
  for (int i = 0; i < 40; ++i) {
    const Legal legal = nim_.reset(1).legal();
    const int64_t action = agent->explore(two, legal);
    agent->observe(two, action, nim_.step(action));
    agent->act(two);
  }
  EXPECT_EQ(test::heap_allocations(), heap);
  EXPECT_EQ(buffers_allocated(), buffers);
}

TEST_P(AgentTest, StaysAsItWasWhenItsMemoryCannotGrow) {
  Options options{.warmup_steps = 1'000'000, .hidden = {}};
  const Spaces spaces({64}, 2);
  Agent agent(GetParam() ? make_table(spaces, options) : make_dqn(spaces, options));
  Floats seen(64);
  const Outcome over{.ending = Ending::kTerminated};
  set_limit(LimitKind::kMemory, memory_in_use() + 100'000);
  expect_failure(Code::kOutOfMemory, "cannot grow", [&] {
    for (; seen[0] < 1000; ++seen[0]) agent.observe(seen, 0, over);
  });
  set_limit(LimitKind::kMemory, 0);
  EXPECT_EQ(agent.status().steps, static_cast<int64_t>(seen[0]));
  agent.observe(seen, 0, over);
}

TEST_P(AgentTest, ServesOtherThreadsWhileItLearnsAndClosesUnderThem) {
  auto agent = make();
  Agent& shared = *agent;
  std::atomic<bool> started{false};
  std::thread learner([&] {
    expect_failure(Code::kCancelled, "", [&] {
      shared.learn(nim_, INT64_MAX, [&](const Progress& now) {
        if (now.steps > 15) started = true;
        return true;
      });
    });
  });
  while (!started) std::this_thread::yield();
  const std::vector<uint8_t> second{0, 1};
  for (int i = 0; i < 5; ++i) EXPECT_EQ(shared.act(Nim::pile(3), Mask(second)), 1);
  EXPECT_FALSE(saved(shared).empty());
  agent.reset();
  learner.join();
}

}  // namespace
}  // namespace twite::rl
