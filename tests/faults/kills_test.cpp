// SIGKILL during saves. Each child resumes from the file that the last one left, so in the end the
// file must be that of a run which was never killed.

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <optional>

#include "base/draws.h"
#include "base/text.h"
#include "faults/process.h"
#include "faults/steps.h"
#include "support/folder.h"

namespace twite::test {
namespace {

// Something that learns, and whose file takes several writes.
class Pupil {
 public:
  virtual ~Pupil() = default;

  virtual void restore(const std::string& path) = 0;
  virtual void step() = 0;  // By nothing but what is saved.
  virtual int64_t steps() const = 0;
  virtual void save(const std::string& path) const = 0;
};

class TrainerPupil final : public Pupil {
 public:
  void restore(const std::string& path) override { trainer_.restore(path); }
  void step() override { trainer_.step(batch_, batch_); }
  int64_t steps() const override { return trainer_.steps(); }
  void save(const std::string& path) const override { trainer_.save(path); }

 private:
  static constexpr int kWidth = 160;
  Tensors batch_ = rows_of(2, kWidth);
  Trainer trainer_{Network({kWidth}).dropout(0.1).dense(kWidth).build({.threads = 1, .lazy = true}),
                   {.loss = Loss::kMse}};
};

class AgentPupil final : public Pupil {
 public:
  void restore(const std::string& path) override { agent_ = Agent::load(path); }
  void step() override {
    const std::vector<float> seen(kWidth, std::sin(static_cast<float>(steps())));
    const int action = agent_.explore(seen);
    agent_.observe(seen, action, Outcome::terminated(action));
  }
  int64_t steps() const override { return agent_.steps(); }
  void save(const std::string& path) const override { agent_.save(path, true); }

 private:
  static constexpr int kWidth = 128;
  Agent agent_ = Agent::dqn(kWidth, 2,
                            {.hidden = std::vector<int64_t>{kWidth},
                             .replay_capacity = 50,
                             .batch_size = 2,
                             .warmup_steps = 2,
                             .update_every = 1});
};

// What a child has done by the time that it is killed.
struct Progress {
  std::atomic<int64_t> saved;    // The steps in the latest save that has returned.
  std::atomic<int64_t> saving;   // Those in the latest that has begun.
  std::atomic<int64_t> save_ns;  // How long the quickest took.
};

class Kills : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    progress_.save_ns = INT64_MAX;
    ASSERT_EQ(in_child([&] { make()->save(path_); }), "");
  }

  // A last child saves once more, which must clear away what the others left.
  void TearDown() override {
    const auto finish = [&] {
      const auto resumed = resume();
      step_and_save(*resumed);
      EXPECT_EQ(folder_.names(), FileNames{"saved"});
      const auto whole = make();
      while (whole->steps() < resumed->steps()) whole->step();
      whole->save(folder_.path() + "/whole");
      EXPECT_TRUE(file_text(path_) == file_text(folder_.path() + "/whole"));
    };
    EXPECT_EQ(in_child(finish), "");
  }

  static std::unique_ptr<Pupil> make() {
    if (GetParam()) return std::make_unique<AgentPupil>();
    return std::make_unique<TrainerPupil>();
  }

  // The file must hold the latest save that returned, or else the one that was under way.
  std::unique_ptr<Pupil> resume() const {
    auto pupil = make();
    pupil->restore(path_);
    const int64_t steps = pupil->steps();
    Trial::require(
        steps == progress_.saved || steps == progress_.saving,
        str("the file has step ", steps, ", but ", progress_.saved.load(), " was saved"));
    progress_.saved = progress_.saving = steps;
    return pupil;
  }

  void step_and_save(Pupil& pupil, FunctionRef<void()> before_saving = [] {}) const {
    pupil.step();
    before_saving();
    const auto start = std::chrono::steady_clock::now();
    progress_.saving = pupil.steps();
    pupil.save(path_);
    progress_.saved = progress_.saving.load();
    const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
    progress_.save_ns = std::min<int64_t>(progress_.save_ns, time.count());
  }

  TemporaryFolder folder_;
  std::string path_ = folder_.path() + "/saved";
  Progress& progress_ = shared_with_children<Progress>();
};

INSTANTIATE_TEST_SUITE_P(, Kills, testing::Bool(),
                         [](const auto& run) { return run.param ? "Agent" : "Trainer"; });

TEST_P(Kills, BeforeEachCallOnAFileLoseNothing) {
  int64_t kills = 0;
  for (;; ++kills) {
    const std::string ending = in_child([&] {
      const auto pupil = resume();
      std::optional<Exposure> exposure;
      plan_fault(Fault::kKill, kills, false);
      step_and_save(*pupil, [&] { exposure.emplace(); });
    });
    if (ending.empty()) break;
    ASSERT_EQ(ending, kKilled) << "at call " << kills;
    ASSERT_LE(folder_.names().size(), 2U);
  }
  EXPECT_GT(kills, 0);
  if (in_full()) std::puts(str(kills, " kills").c_str());
}

// The child's own timer sends the signal, since on a busy machine its parent would be late. Only
// kills that came between the start of a save and its return are counted.
TEST_P(Kills, AtAnyMomentOfASaveLoseNothing) {
  const int wanted = in_full() ? 200 : 10;
  Draws draws(1, 0);
  int inside = 0;
  int with_temporary = 0;
  for (int tries = 0; inside < wanted || with_temporary == 0; ++tries) {
    ASSERT_LT(tries, 50 * wanted) << "the kills miss the saves";
    const double share = draws.unit();
    const std::string ending = in_child([&] {
      const auto pupil = resume();
      step_and_save(*pupil);  // It removes the last child's temporary.
      sigevent event{};
      event.sigev_notify = SIGEV_SIGNAL;
      event.sigev_signo = SIGKILL;
      timer_t timer{};
      ASSERT_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
      const auto delay = 1 + static_cast<int64_t>(share * static_cast<double>(progress_.save_ns));
      const itimerspec when{{}, {delay / 1'000'000'000, delay % 1'000'000'000}};
      step_and_save(*pupil, [&] { timer_settime(timer, 0, &when, nullptr); });
      for (;;) pause();
    });
    ASSERT_EQ(ending, kKilled);
    inside += progress_.saving != progress_.saved ? 1 : 0;
    const size_t files = folder_.names().size();
    ASSERT_LE(files, 2U);
    with_temporary += files == 2 ? 1 : 0;
  }
  if (in_full()) std::puts(str(inside, " kills in saves, ", with_temporary, " in writing").c_str());
}

}  // namespace
}  // namespace twite::test
