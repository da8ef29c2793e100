// The process's worker threads. Only Team uses this.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>

#include "base/os.h"
#include "base/team.h"

namespace twite {

class Pool {
 public:
  // The most tasks in one job.
  static constexpr int64_t kMaxTasks = (int64_t{1} << 24) - 1;

  // The pool, with as many workers as could be started for `threads`, or null if it is busy.
  static Pool* acquire(int threads);
  void release();

  // Runs the tasks from `first` on, as Team::parallel_for describes.
  void run(int threads, int64_t first, int64_t tasks, FunctionRef<void(int64_t, int)> body,
           const Cancellation& cancellation);

  Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

 private:
  // Two cache lines, since processors fetch them in pairs.
  static constexpr size_t kApart = 128;

  struct Job {
    const FunctionRef<void(int64_t, int)>* body = nullptr;
    Cancellation cancellation;
    int64_t first = 0;
  };

  // One thread's place. Seat 0 is the caller's.
  struct alignas(kApart) Seat {
    std::atomic<uint64_t> share{0};  // A packed Share.
    // A copy on the share's cache line, so that one transfer starts a worker. Only a thread that
    // has claimed a task from this share may read it.
    Job job;
    std::atomic<bool> asleep{false};
    int index = 0;
    Pool* pool = nullptr;
    std::mutex mutex;
    std::condition_variable woken;
    std::unique_ptr<os::Thread> thread;
  };

  static void forget_after_fork();
  static void wake(Seat& seat);
  void grow(int threads);
  void serve(Seat& seat);
  bool wait_for_work(Seat& seat);
  int64_t work(int worker);
  void run_task(const Job& job, int64_t task, int worker);

  std::array<std::unique_ptr<Seat>, kMaxThreads> seats_;
  int seated_ = 1;
  os::BigCores big_cores_;
  [[maybe_unused]] Pool* before_fork_ = nullptr;  // Kept reachable, for leak checkers.

  alignas(kApart) std::atomic<int64_t> finished_{0};  // The job's tasks that workers have done.
  alignas(kApart) std::atomic<bool> failed_{false};
  std::atomic<bool> stopping_{false};
  std::exception_ptr failure_;  // Written by the thread that set failed_.
};

}  // namespace twite
