// Makes calls into a driver on a thread of their own, so that the caller can give up on one that
// has no time limit and does not return.
#pragma once

#include <cstdint>
#include <memory>

#include "base/function_ref.h"

namespace twite {

struct DeviceFault;

// Times a wait for a driver. Time in which the process stood still, as an app does in the
// background, is not held against the driver.
class DriverWait {
 public:
  explicit DriverWait(int64_t patience_ns);

  bool is_over();  // Ask every few milliseconds.

 private:
  int64_t left_ns_;
  int64_t asked_at_;
};

// It may outlive its caller's wait, so it owns all that it touches.
class DriverJob {
 public:
  DriverJob() = default;
  DriverJob(const DriverJob&) = delete;
  DriverJob& operator=(const DriverJob&) = delete;
  virtual ~DriverJob() = default;

  virtual void run() = 0;
};

// For one caller at a time. The thread starts with the first job, and later ones allocate nothing.
class DriverThread {
 public:
  explicit DriverThread(const char* backend);
  DriverThread(const DriverThread&) = delete;
  DriverThread& operator=(const DriverThread&) = delete;
  ~DriverThread();

  // Waits for the job, and throws what it threw. `poll` is called meanwhile, and may throw. After
  // `patience_ns` it throws DeviceFault. In both cases the job goes on, and must not be used again.
  void run(std::shared_ptr<DriverJob> job, int64_t patience_ns, FunctionRef<void()> poll);

 private:
  struct Worker;
  void abandon();

  const char* backend_;
  std::unique_ptr<Worker> worker_;
};

// Runs `body` once in that way, and gives its result. It must capture by value.
template <class Body>
auto ask_driver(const char* backend, int64_t patience_ns, FunctionRef<void()> poll, Body body) {
  struct Job final : DriverJob {
    explicit Job(Body work) : body(std::move(work)) {}
    void run() override { result = body(); }

    Body body;
    decltype(std::declval<Body&>()()) result{};
  };
  const auto job = std::make_shared<Job>(std::move(body));
  DriverThread(backend).run(job, patience_ns, poll);
  return std::move(job->result);
}

[[noreturn]] void throw_hang(const char* backend, int64_t patience_ns);

// Whether that function threw it.
bool is_hang(const DeviceFault& fault);

}  // namespace twite
