#include "base/process.h"

#include <chrono>
#include <cstdlib>
#include <thread>

#include "base/os.h"

namespace twite::process {
namespace {

std::atomic<int> work_under_way{0};

void await_work() {
  static const int64_t kDeadline = now_ns() + 2'000'000'000;
  exiting.cancel();
  while (work_under_way > 0 && now_ns() < kDeadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

void watch_forks() {
  static std::atomic<bool> watching{false};
  if (watching.exchange(true)) return;
  os::on_fork([] {
    ++forks;
    work_under_way = 0;
  });
}

Work::Work() : forks_(forks) {
  watch_forks();
  ++work_under_way;
}

Work::~Work() {
  if (forks_ == forks) --work_under_way;
}

// Handlers run in the reverse of their order, and none can be removed. A process has loaded its
// drivers long before the limit.
void guard_exit() {
  constexpr int kMostHandlers = 64;
  static std::atomic<int> handlers{0};
  if (handlers < kMostHandlers && std::atexit(await_work) == 0) ++handlers;
}

}  // namespace twite::process
