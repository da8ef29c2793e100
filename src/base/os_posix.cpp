// Memory and threads on POSIX systems.

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <new>
#include <string>
#include <thread>

#include "base/memory.h"
#include "base/os.h"
#include "base/poison.h"
#include "base/thread_text.h"

namespace twite::os {
namespace {

// Below this, a mapping's system calls and page faults cost more than the heap's slack does.
constexpr size_t kLeastMapped = size_t{512} << 10;
constexpr size_t kHugePage = size_t{2} << 20;

// The default is as small as 128 KB on some systems.
constexpr size_t kStackBytes = size_t{1} << 20;

// AddressSanitizer sees overruns only on the heap.
bool is_mapped(size_t bytes) { return !kAddressSanitizer && bytes >= kLeastMapped; }

size_t page_bytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

std::byte* map(size_t bytes) {
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  return data == MAP_FAILED ? nullptr : static_cast<std::byte*>(data);
}

// Starts on a huge page's boundary. Only whole huge pages are advised, so the tail stays on small
// ones and no more is resident than was asked for.
void* map_huge(size_t bytes) {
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

thread_local std::string kept_text;
thread_local const char* shown_text = "";

}  // namespace

uint64_t physical_memory() {
  const long pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? static_cast<uint64_t>(pages) * page_bytes() : UINT64_MAX;
}

void* allocate(size_t bytes) {
  if (bytes > PTRDIFF_MAX) return nullptr;
  if (is_mapped(bytes)) return bytes >= kHugePage ? map_huge(bytes) : map(bytes);
  void* data = nullptr;
  return posix_memalign(&data, kAlignment, bytes) == 0 ? data : nullptr;
}

void release(void* data, size_t bytes) {
  if (is_mapped(bytes)) {
    munmap(data, bytes);
  } else {
    std::free(data);
  }
}

std::unique_ptr<Thread> Thread::start(void* (*body)(void*), void* argument) {
  auto thread = std::make_unique<PosixThread>(body, argument);
  if (!thread->started()) return nullptr;
  return thread;
}

// Yielding does not help a thread of lower priority. Sleeping does.
void give_way() { std::this_thread::sleep_for(std::chrono::microseconds(20)); }

void on_fork(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

void set_thread_text(const char* text) noexcept {
  try {
    kept_text = text;
    shown_text = kept_text.c_str();
  } catch (const std::bad_alloc&) {
    shown_text = "out of memory";
  }
}

const char* thread_text() noexcept { return shown_text; }

}  // namespace twite::os
