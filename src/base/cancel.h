// Stopping long work from another thread, or at a deadline.
#pragma once

#include <atomic>
#include <cstdint>

namespace twite {

// A steady clock, in nanoseconds from an arbitrary start.
int64_t now_ns();

class CancelToken {
 public:
  void cancel() { cancelled_.store(true, std::memory_order_relaxed); }
  void set_deadline(int64_t time_ns) { deadline_ns_.store(time_ns, std::memory_order_relaxed); }

  bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }
  bool expired() const {
    const int64_t deadline = deadline_ns_.load(std::memory_order_relaxed);
    return deadline != INT64_MAX && now_ns() >= deadline;
  }

 private:
  std::atomic<bool> cancelled_{false};
  std::atomic<int64_t> deadline_ns_{INT64_MAX};
};

// The tokens that govern one call. Either may be absent.
struct Cancellation {
  const CancelToken* caller = nullptr;
  const CancelToken* owner = nullptr;  // The model's own, which closing it cancels.

  bool requested() const;
  void poll() const;  // Fails with kCancelled or kTimedOut when requested().
};

}  // namespace twite
