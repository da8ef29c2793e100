// A job is dealt out as one share of tasks for each thread. A share is a single atomic word: its
// owner claims tasks from the front, and thieves from the back. The job ends when its tasks are
// done, not when its workers have answered, so a worker that is asleep, descheduled or lost in a
// fork costs nothing but its help.

#include "base/pool.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/cpu.h"

namespace twite {
namespace {

// Waking a thread takes some tens of microseconds, so workers spin for longer than that.
constexpr int64_t kYieldAfterNs = 20'000;     // From then on, another thread may have the core.
constexpr int64_t kSpinAfterRunNs = 200'000;  // Bridges the gap between calls in a loop.
constexpr int64_t kSpinInRunNs = 2'000'000;   // Bridges a serial step.

struct Share {
  int64_t begin = 0;
  int64_t end = 0;
  // It travels with the tasks so that a late worker of a larger team cannot claim one of them.
  int threads = 0;

  static Share from(uint64_t word) {
    return {static_cast<int64_t>(word & Pool::kMaxTasks),
            static_cast<int64_t>((word >> 24) & Pool::kMaxTasks), static_cast<int>(word >> 48)};
  }
  uint64_t word() const {
    return static_cast<uint64_t>(begin | end << 24 | int64_t{threads} << 48);
  }
  bool empty() const { return begin == end; }
};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
  __asm__ volatile("yield");
#endif
}

// Spins until `ready()`, which gives true, or until `patient(nanoseconds so far)` is false.
template <class Ready, class Patient>
bool spin(const Ready& ready, const Patient& patient) {
  constexpr int kSpinsForEachLookAtTheClock = 64;
  for (int64_t start = 0;;) {
    for (int i = 0; i < kSpinsForEachLookAtTheClock; ++i) {
      if (ready()) return true;
      relax();
    }
    const int64_t now = now_ns();
    if (start == 0) start = now;
    if (!patient(now - start)) return false;
    if (now - start > kYieldAfterNs) std::this_thread::yield();
  }
}

// Whoever sets `held` owns the two variables after it.
std::atomic<bool> held{false};
Pool* the_pool = nullptr;
Pool* forgotten = nullptr;

// At exit and at dlclose, which unmaps the workers' code, they are joined. Calls that come later
// compute alone. If a call is under way then its pool is left to it.
// Windows needs neither: a DLL that has started a thread stays loaded, and at exit the workers are
// killed before this would run, perhaps with a lock in hand.
#ifndef _WIN32
struct Shutdown {
  ~Shutdown() {
    if (!held.exchange(true, std::memory_order_acquire)) delete std::exchange(the_pool, nullptr);
  }
} at_shutdown;
#endif

}  // namespace

Pool::Pool() : big_cores_(os::big_cores()), before_fork_(forgotten) {
  seats_[0] = std::make_unique<Seat>();
}

Pool::~Pool() {
  stopping_ = true;
  for (int i = 1; i < seated_; ++i) wake(*seats_[i]);
  for (int i = 1; i < seated_; ++i) seats_[i]->thread.reset();
}

// The child has none of the workers, and their locks may be held for ever.
void Pool::forget_after_fork() {
  if (the_pool != nullptr) {
    the_pool->seated_ = 1;
    forgotten = std::exchange(the_pool, nullptr);
  }
  held = false;
}

Pool* Pool::acquire(int threads) {
  if (held.exchange(true, std::memory_order_acquire)) return nullptr;
  try {
    static bool watching_forks = false;
    if (!std::exchange(watching_forks, true)) os::on_fork(forget_after_fork);
    if (the_pool == nullptr) the_pool = new Pool;
    the_pool->grow(std::min(threads, kMaxThreads));
  } catch (...) {
    held.store(false, std::memory_order_release);
    throw;
  }
  return the_pool;
}

void Pool::release() {
  if (this == the_pool) held.store(false, std::memory_order_release);
}

void Pool::grow(int threads) {
  while (seated_ < threads) {
    auto seat = std::make_unique<Seat>();
    seat->index = seated_;
    seat->pool = this;
    seat->thread = os::Thread::start(
        [](void* argument) -> void* {
          Seat& own = *static_cast<Seat*>(argument);
          own.pool->serve(own);
          return nullptr;
        },
        seat.get());
    if (!seat->thread) return;
    seats_[seated_++] = std::move(seat);
  }
}

void Pool::wake(Seat& seat) {
  if (!seat.asleep) return;
  {
    const std::lock_guard lock(seat.mutex);
    seat.asleep = false;
  }
  seat.woken.notify_one();
}

void Pool::serve(Seat& seat) {
  if (!big_cores_.ids.empty() && seat.index < big_cores_.count) os::pin_thread(big_cores_.ids);
  const FlushToZero flush;
  while (wait_for_work(seat)) {
    const int64_t done = work(seat.index);
    if (done != 0) finished_.fetch_add(done, std::memory_order_release);
  }
}

bool Pool::wait_for_work(Seat& seat) {
  const auto ready = [&] { return !Share::from(seat.share).empty() || stopping_; };
  const auto patient = [](int64_t waited) {
    return waited < kSpinAfterRunNs ||
           (waited < kSpinInRunNs && held.load(std::memory_order_relaxed));
  };
  if (!spin(ready, patient)) {
    std::unique_lock lock(seat.mutex);
    // Sequentially consistent, as is run(): either this sees the share, or run() sees the flag.
    seat.asleep = true;
    if (ready()) seat.asleep = false;
    seat.woken.wait(lock, [&] { return !seat.asleep; });
  }
  return !stopping_;
}

void Pool::run_task(const Job& job, int64_t task, int worker) {
  if (failed_.load(std::memory_order_relaxed)) return;
  try {
    job.cancellation.poll();
    (*job.body)(job.first + task, worker);
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
}

// Gives the number of tasks that it did. The job cannot end before they are reported.
int64_t Pool::work(int worker) {
  int64_t done = 0;
  const int threads = Share::from(seats_[worker]->share.load(std::memory_order_acquire)).threads;
  for (int distance = 0; distance < threads; ++distance) {
    Seat& seat = *seats_[(worker + distance) % threads];
    uint64_t word = seat.share.load(std::memory_order_relaxed);
    for (Share share = Share::from(word); !share.empty() && worker < share.threads;
         share = Share::from(word)) {
      const int64_t task = distance == 0 ? share.begin++ : --share.end;
      if (!seat.share.compare_exchange_weak(word, share.word(), std::memory_order_acquire,
                                            std::memory_order_relaxed)) {
        continue;
      }
      word = share.word();
      run_task(seat.job, task, worker);
      ++done;
    }
  }
  return done;
}

void Pool::run(int threads, int64_t first, int64_t tasks, FunctionRef<void(int64_t, int)> body,
               const Cancellation& cancellation) {
  threads = static_cast<int>(std::min<int64_t>(std::min(threads, seated_), tasks));
  // The caller starts first, so it takes the longer share.
  const auto boundary = [&](int seat) { return (tasks * seat + threads - 1) / threads; };
  for (int i = 0; i < threads; ++i) {
    seats_[i]->job = {&body, cancellation, first};
    seats_[i]->share = Share{boundary(i), boundary(i + 1), threads}.word();
  }
  for (int i = 1; i < threads; ++i) wake(*seats_[i]);

  const int64_t others = tasks - work(0);
  if (others != 0) {
    const auto ready = [&] { return finished_.load(std::memory_order_acquire) == others; };
    if (!spin(ready, [](int64_t waited) { return waited < kSpinInRunNs; })) {
      while (!ready()) os::give_way();
    }
    finished_.store(0, std::memory_order_relaxed);
  }
  if (failed_.load(std::memory_order_relaxed)) {
    failed_ = false;
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

}  // namespace twite
