// Memory and threads on POSIX systems.

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "base/memory.h"
#include "base/os.h"
#include "base/pages.h"
#include "base/poison.h"

namespace twite::os {
namespace {

// Below this, a mapping's system calls and page faults cost more than the heap's slack does.
constexpr size_t kLeastMapped = size_t{512} << 10;

// The default is as small as 128 KB on some systems.
constexpr size_t kStackBytes = size_t{1} << 20;

// A piece of a stock may be as small as a block of the heap. So that release() can tell them apart,
// such a block starts in the middle of two cache lines.
size_t heap_period(size_t bytes) { return bytes >= kLeastPiece ? 2 * kAlignment : kAlignment; }

// The byte before a block says how far back its allocation starts. posix_memalign is much slower.
void* take_from_heap(size_t bytes) {
  const size_t period = heap_period(bytes);
  auto* start = static_cast<std::byte*>(std::malloc(bytes + period));
  if (start == nullptr) return nullptr;
  const size_t skip = period - (reinterpret_cast<uintptr_t>(start) + kAlignment) % period;
  start[skip - 1] = static_cast<std::byte>(skip);
  return start + skip;
}

std::byte* map(size_t bytes) {
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  return data == MAP_FAILED ? nullptr : static_cast<std::byte*>(data);
}

// Starts on a huge page's boundary. Only whole huge pages are advised, so the tail stays on small
// ones and no more is resident than was asked for.
std::byte* map_huge(size_t bytes) {
  const size_t page = page_bytes();
  const size_t length = (bytes + page - 1) / page * page;
  std::byte* mapped = map(length + kHugePage);
  if (mapped == nullptr) return map(bytes);
  const size_t head = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  if (head != 0) munmap(mapped, head);
  munmap(mapped + head + length, kHugePage - head);
#ifdef MADV_HUGEPAGE
  madvise(mapped + head, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return mapped + head;
}

class PosixThread final : public Thread {
 public:
  PosixThread(void* (*body)(void*), void* argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return;
    pthread_attr_setstacksize(&attributes, kStackBytes);
    // The thread inherits this mask. Crash reporters and profilers still get their signals.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT, SIGPROF}) {
      sigdelset(&blocked, number);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    started_ = pthread_create(&handle_, &attributes, body, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
#ifdef __linux__
    if (started_) pthread_setname_np(handle_, "twite");
#endif
  }
  ~PosixThread() override {
    if (started_) pthread_join(handle_, nullptr);
  }

  bool started() const { return started_; }

 private:
  pthread_t handle_{};
  bool started_ = false;
};

}  // namespace

size_t page_bytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

uint64_t physical_memory() {
  const long pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? static_cast<uint64_t>(pages) * page_bytes() : UINT64_MAX;
}

void* allocate(size_t bytes) {
  if (bytes > PTRDIFF_MAX) return nullptr;
  // AddressSanitizer sees overruns only on the heap, and only of blocks that it has made itself.
  if constexpr (kAddressSanitizer) {
    if (uint64_t{bytes} >> 39 != 0) return nullptr;  // It would end the process instead.
    void* data = nullptr;
    return posix_memalign(&data, kAlignment, bytes) == 0 ? data : nullptr;
  }
  if (bytes < kLeastMapped) return take_from_heap(bytes);
  return bytes >= kHugePage ? map_huge(bytes) : map(bytes);
}

void release(void* data, size_t bytes) {
  auto* block = static_cast<std::byte*>(data);
  if (kAddressSanitizer) {
    std::free(data);
  } else if (bytes >= kLeastPiece && reinterpret_cast<uintptr_t>(data) % heap_period(bytes) == 0) {
    munmap(data, bytes);
  } else {
    std::free(block - static_cast<size_t>(*(block - 1)));
  }
}

std::byte* reserve_pages(size_t bytes) { return kAddressSanitizer ? nullptr : map_huge(bytes); }
void release_pages(std::byte* first, size_t bytes) { munmap(first, bytes); }

void populate([[maybe_unused]] std::byte* first, [[maybe_unused]] size_t bytes) {
#ifdef __linux__
  constexpr int kPopulateWrite = 23;  // Since Linux 5.14. Older headers lack the name.
  madvise(first, bytes, kPopulateWrite);
#endif
}

void prefer_huge_pages([[maybe_unused]] std::byte* first, [[maybe_unused]] size_t bytes,
                       [[maybe_unused]] bool huge) {
#ifdef MADV_HUGEPAGE
  madvise(first, bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
}

std::unique_ptr<Thread> Thread::start(void* (*body)(void*), void* argument) {
  auto thread = std::make_unique<PosixThread>(body, argument);
  if (!thread->started()) return nullptr;
  return thread;
}

// Yielding does not help a thread of lower priority. Sleeping does.
void give_way() { std::this_thread::sleep_for(std::chrono::microseconds(20)); }

void on_fork(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

}  // namespace twite::os
