#include "base/team.h"

#include <gtest/gtest.h>
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <atomic>
#include <bit>
#include <thread>
#include <vector>

#include "base/cpu.h"
#include "support/allocations.h"
#include "support/failure.h"

namespace twite::test {
namespace {

// Runs `body` as two tasks that wait for each other, which takes two threads. Gives false if they
// have not met after a long while.
bool meet(Team& team, FunctionRef<void(int worker)> body = [](int) {}) {
  const int64_t deadline = now_ns() + 30'000'000'000;
  std::atomic<int> arrived = 0;
  std::atomic<bool> met = true;
  team.parallel_for(2, [&](int64_t, int worker) {
    ++arrived;
    while (arrived < 2 && met) {
      if (now_ns() > deadline) met = false;
      std::this_thread::yield();
    }
    body(worker);
  });
  return met;
}

bool runs_each_once(Team& team, int64_t tasks) {
  std::vector<std::atomic<int>> runs(static_cast<size_t>(tasks));
  std::vector<std::atomic<bool>> busy(static_cast<size_t>(team.size()));
  std::atomic<bool> sound = true;
  team.parallel_for(tasks, [&](int64_t task, int worker) {
    if (worker >= team.size() || busy[worker].exchange(true)) {
      sound = false;
      return;
    }
    ++runs[task];
    busy[worker] = false;
  });
  return sound && std::ranges::all_of(runs, [](const auto& count) { return count == 1; });
}

TEST(Team, RunsEachTaskOnceOnAWorkerOfItsOwn) {
  // A small team after a large one must not get help from the seats beyond its size.
  for (const int threads : {1, 2, 8, 3, 2}) {
    Team team(threads);
    for (const int64_t tasks : {0, 1, 2, 3, 7, 64, 5000}) {
      EXPECT_TRUE(runs_each_once(team, tasks)) << threads << " threads, " << tasks << " tasks";
    }
  }
}

TEST(Team, WakesWorkersThatHaveGoneToSleep) {
  for (int round = 0; round < 3; ++round) {
    Team team(2);
    EXPECT_TRUE(meet(team));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

TEST(Team, AWorkersExceptionReachesTheCallerAndThePoolLives) {
  Team team(2);
  expect_failure(Code::kInvalidInput, "from a worker", [&] {
    meet(team, [](int worker) {
      if (worker != 0) fail(Code::kInvalidInput, "from a worker");
    });
  });
  EXPECT_TRUE(meet(team));
  EXPECT_THROW(team.parallel_for(100, [](int64_t, int) { throw std::bad_alloc(); }),
               std::bad_alloc);
  EXPECT_TRUE(runs_each_once(team, 100));
}

TEST(Team, ACallerThatFindsThePoolBusyComputesAlone) {
  Team holder(2);
  ASSERT_TRUE(meet(holder));
  std::thread([] {
    Team late(4);
    int alone = 0;
    const std::thread::id self = std::this_thread::get_id();
    late.parallel_for(100, [&](int64_t, int worker) {
      if (worker == 0 && std::this_thread::get_id() == self) ++alone;
    });
    EXPECT_EQ(alone, 100);
  }).join();
}

TEST(Team, ManyCallersCompeteForThePool) {
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers) {
    caller = std::thread([] {
      for (int round = 0; round < 100; ++round) {
        Team team(2 + (round % 3));
        EXPECT_TRUE(runs_each_once(team, 20));
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
}

#ifndef _WIN32
TEST(Team, AForkedChildComputesAndSoDoesItsParent) {
  // The pool is held at the fork. The child starts no thread of its own, which emulators and
  // sanitizers cannot do after a fork; the Python package's tests cover that.
  Team holder(2);
  ASSERT_TRUE(meet(holder));
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    alarm(60);
    const bool inherited_works = runs_each_once(holder, 1000);
    _exit(inherited_works ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(meet(holder));
}
#endif

TEST(Team, CancellingStopsTheTasksThatHaveNotBegun) {
  for (const int threads : {1, 3}) {
    CancelToken token;
    Team team(threads, {&token});
    std::atomic<int> begun = 0;
    expect_failure(Code::kCancelled, "cancelled", [&] {
      team.parallel_for(100'000, [&](int64_t, int) {
        token.cancel();
        ++begun;
      });
    });
    EXPECT_LE(begun, threads);
  }
}

TEST(Team, APassedDeadlineTimesOut) {
  CancelToken token;
  const Team team(1, {&token});
  team.poll();
  token.set_deadline(now_ns());
  expect_failure(Code::kTimedOut, "timed out", [&] { team.poll(); });
}

bool flushes_subnormals() {
  const volatile float least_normal = 0x1p-126F;
  const volatile float half = least_normal / 2;
  return std::bit_cast<uint32_t>(float{half}) == 0;
}

TEST(Team, WorkersFlushSubnormalsAndTheCallersModeIsRestored) {
  if (built_isas()[0] == Isa::kScalar) GTEST_SKIP() << "this architecture has no such mode";
  std::atomic<int> flushing = 0;
  {
    const FlushToZero flush;
    Team team(2);
    ASSERT_TRUE(meet(team, [&](int) { flushing += flushes_subnormals() ? 1 : 0; }));
  }
  EXPECT_EQ(flushing, 2);
  EXPECT_FALSE(flushes_subnormals());
}

#ifdef __MINGW32__
// Its exp and pow compute in long double, which Windows starts a thread's x87 too narrow for.
TEST(Team, EveryThreadComputesWithAllOfALongDouble) {
  std::atomic<int> exact = 0;
  std::thread([&] {
    const uint16_t as_windows_starts = 0x027F;
    __asm__ volatile("fldcw %0" : : "m"(as_windows_starts));
    const auto is_exact = [] {
      const volatile long double one = 1;
      return one + 0x1p-60L != one;
    };
    {
      const FlushToZero flush;
      Team team(2);
      EXPECT_TRUE(meet(team, [&](int) { exact += is_exact() ? 1 : 0; }));
    }
    EXPECT_FALSE(is_exact());
  }).join();
  EXPECT_EQ(exact, 2);
}
#endif

TEST(Team, AllocatesNothingOnceThePoolHasItsThreads) {
  if (!heap_is_watched()) GTEST_SKIP() << "the heap is not watched in this build";
  const auto work = [] { Team(3).parallel_for(50, [](int64_t, int) {}); };
  work();
  const int64_t before = heap_allocations();
  work();
  EXPECT_EQ(heap_allocations(), before);
}

}  // namespace
}  // namespace twite::test
