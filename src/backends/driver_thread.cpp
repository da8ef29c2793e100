#include "backends/driver_thread.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <optional>

#include "backends/accelerator.h"
#include "base/cancel.h"
#include "base/os.h"
#include "base/process.h"

namespace twite {

DriverWait::DriverWait(int64_t patience_ns) : left_ns_(patience_ns), asked_at_(now_ns()) {}

bool DriverWait::is_over() {
  constexpr int64_t kLongestGapNs = 100'000'000;
  const int64_t now = now_ns();
  left_ns_ -= std::min(now - std::exchange(asked_at_, now), kLongestGapNs);
  return left_ns_ < 0;
}

struct DriverThread::Worker {
  static void* serve(void* argument) {
    Worker& self = *static_cast<Worker*>(argument);
    std::unique_lock lock(self.mutex);
    for (;;) {
      self.changed.wait(lock, [&] { return self.job || self.leaving; });
      if (!self.job) break;
      std::shared_ptr<DriverJob> current = std::move(self.job);
      lock.unlock();
      std::exception_ptr thrown;
      try {
        current->run();
      } catch (...) {
        thrown = std::current_exception();
      }
      current.reset();
      lock.lock();
      self.work.reset();
      std::swap(self.error, thrown);
      self.busy = false;
      self.changed.notify_all();
    }
    self.gone = true;
    return nullptr;
  }

  void dismiss() {
    const std::lock_guard lock(mutex);
    leaving = true;
    changed.notify_all();
  }

  // Those that were given up on. Each is freed by a later caller, once its job has returned.
  static inline std::atomic<Worker*> abandoned{nullptr};

  static void leave_behind(Worker* worker) {
    worker->next = abandoned.load();
    while (!abandoned.compare_exchange_weak(worker->next, worker)) {
    }
  }

  static void free_the_gone() {
    for (Worker* worker = abandoned.exchange(nullptr); worker != nullptr;) {
      Worker* each = std::exchange(worker, worker->next);
      if (each->gone) {
        delete each;
      } else {
        leave_behind(each);
      }
    }
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::shared_ptr<DriverJob> job;
  // From when the job is handed over, since the process may exit before this thread has woken.
  std::optional<process::Work> work;
  std::exception_ptr error;
  bool busy = false;
  bool leaving = false;
  std::atomic<bool> gone{false};
  Worker* next = nullptr;
  std::unique_ptr<os::Thread> thread;  // Last, so that it is joined first.
};

DriverThread::DriverThread(const char* backend) : backend_(backend) {}

DriverThread::~DriverThread() {
  if (worker_) worker_->dismiss();
}

void DriverThread::abandon() {
  static std::atomic<bool> watching{false};
  if (!watching.exchange(true)) {
    os::on_fork([] { Worker::abandoned = nullptr; });  // The child has no such threads to join.
    [[maybe_unused]] const int status = std::atexit(Worker::free_the_gone);
  }
  process::guard_exit();
  worker_->dismiss();
  Worker::leave_behind(worker_.release());
}

void DriverThread::run(std::shared_ptr<DriverJob> job, int64_t patience_ns,
                       FunctionRef<void()> poll) {
  if (!worker_) {
    Worker::free_the_gone();
    auto worker = std::make_unique<Worker>();
    worker->thread = os::Thread::start(Worker::serve, worker.get());
    if (!worker->thread) throw DeviceFault{str("the system has no thread for ", backend_)};
    worker_ = std::move(worker);
  }
  constexpr std::chrono::seconds kGrace{1};
  Worker& worker = *worker_;
  std::exception_ptr error;
  try {
    DriverWait wait(patience_ns);
    std::unique_lock lock(worker.mutex);
    worker.job = std::move(job);
    worker.work.emplace();
    worker.busy = true;
    worker.changed.notify_all();
    while (!worker.changed.wait_for(lock, std::chrono::milliseconds(5),
                                    [&] { return !worker.busy; })) {
      try {
        poll();
      } catch (...) {
        // The process may be about to exit. A driver that is still loading adds destructors of its
        // own, which would then run under its feet, ahead of the wait that guard_exit() has put in.
        worker.changed.wait_for(lock, kGrace, [&] { return !worker.busy; });
        throw;
      }
      if (wait.is_over()) throw_hang(backend_, patience_ns);
    }
    error = std::exchange(worker.error, nullptr);
  } catch (...) {
    abandon();
    throw;
  }
  if (error) std::rethrow_exception(error);
}

constexpr std::string_view kHangCure =
    "use the cpu backend, or raise the driver timeout if the device is only slow";

bool is_hang(const DeviceFault& fault) { return fault.cure == kHangCure; }

void throw_hang(const char* backend, int64_t patience_ns) {
  throw DeviceFault{str("the ", backend, " driver did not answer in ",
                        static_cast<double>(patience_ns) * 1e-9, " s"),
                    std::string(kHangCure)};
}

}  // namespace twite
