// What base/ needs from the operating system. A port implements this header, replacement.h,
// thread_text.h, and the functions of source.h that open files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace twite::os {

// ---- Memory

uint64_t physical_memory();

// Aligned to kAlignment, or null. release() takes the same `bytes`, which are never 0.
void* allocate(size_t bytes);
void release(void* data, size_t bytes);

// ---- Cores

struct BigCores {
  int count = 1;
  std::vector<int> ids;  // Their processors. Empty where all the allowed cores are alike.
};

// Among the cores that the calling thread may use now.
BigCores big_cores();

// In bytes, or 0 where the system does not tell.
size_t big_core_l2_cache();

#ifdef __arm__
bool has_neon();
#elif defined(__aarch64__)
// Whether every core has it.
bool has_dot_product();
bool has_i8mm();
bool has_fp16();
#endif

// ---- Threads

// One of the library's own threads. It receives none of the app's signals.
class Thread {
 public:
  // Null if the system has no thread to give.
  static std::unique_ptr<Thread> start(void* (*body)(void*), void* argument);

  Thread() = default;
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  virtual ~Thread() = default;  // Waits for the body to return.
};

// Keeps the calling thread on these processors, if the system allows it.
void pin_thread(std::span<const int> ids);

// Lets another thread have this core for a moment, even one of a lower priority.
void give_way();

// From now on `handler` runs in the child of each fork.
void on_fork(void (*handler)());

}  // namespace twite::os
