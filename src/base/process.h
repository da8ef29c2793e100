// What threads in the background must know of their process: that it has forked, or is exiting.
#pragma once

#include <atomic>

#include "base/cancel.h"

namespace twite::process {

// Grows in the child of each fork, from the first Work on or the first call of watch_forks().
inline std::atomic<int> forks{0};
void watch_forks();

// Cancelled when the process begins to exit.
inline CancelToken exiting;

// A driver's static objects are destroyed at exit, so no thread may be in the driver then. The exit
// waits up to two seconds for all Work to end.
class Work {
 public:
  Work();
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;
  ~Work();

 private:
  int forks_;
};

// Puts that wait before the destruction of the static objects that exist now. Call it after what
// may have loaded a driver.
void guard_exit();

}  // namespace twite::process
