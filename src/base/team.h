// The threads that one call computes on.
//
// One lazy pool serves the process. A Team borrows it for a whole run, so that the workers wake
// once, spin between the steps, and sleep soon after the run. A caller that finds the pool busy
// computes alone. The pool survives fork, a task's exception, a thread that cannot start and an
// affinity mask that shrinks: no task ever waits for a worker that has not begun one.
#pragma once

#include <cstdint>

#include "base/cancel.h"
#include "base/function_ref.h"

namespace twite {

class Pool;

// The most threads that take part in one call.
inline constexpr int kMaxThreads = 256;

class Team {
 public:
  // Asks for `threads` in all, the caller among them. The pool is not touched until a parallel_for
  // has work to share. Allocates nothing once the pool has its threads.
  explicit Team(int threads, Cancellation cancellation = {});
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  // The threads that were asked for. Fewer may take part.
  int size() const { return threads_; }

  // Calls body(task, worker) for each task in [0, tasks), and returns when all are done. `worker`
  // is below size(), and no two tasks have the same one at the same time. Each worker starts on its
  // own contiguous share, so that it meets the same data in its cache from step to step, and then
  // steals. Workers flush subnormals to zero. Cancellation is polled between tasks. The first
  // exception stops the rest and is rethrown here. Calls do not nest.
  void parallel_for(int64_t tasks, FunctionRef<void(int64_t task, int worker)> body);

  // For long serial work.
  void poll() const { cancellation_.poll(); }

 private:
  int threads_;
  Cancellation cancellation_;
  Pool* pool_ = nullptr;
  bool asked_for_pool_ = false;
};

}  // namespace twite
