#include "support/allocations.h"

#include <atomic>
#include <cstdlib>
#include <new>

#if defined(__SANITIZE_THREAD__)
#define TWITE_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define TWITE_THREAD_SANITIZER
#endif
#endif

namespace twite::test {
namespace {

std::atomic<int64_t> allocated{0};
std::atomic<int64_t> deleted{0};
thread_local int64_t* countdown = nullptr;

[[maybe_unused]] void* try_allocate(size_t bytes) noexcept {
  if (countdown != nullptr && (*countdown)-- == 0) return nullptr;
  void* block = std::malloc(bytes == 0 ? 1 : bytes);
  if (block != nullptr) allocated.fetch_add(1, std::memory_order_relaxed);
  return block;
}

[[maybe_unused]] void release(void* block) noexcept {
  if (block != nullptr) deleted.fetch_add(1, std::memory_order_relaxed);
  std::free(block);
}

}  // namespace

bool heap_is_watched() {
#ifdef TWITE_THREAD_SANITIZER
  return false;
#else
  return true;
#endif
}

int64_t heap_allocations() { return allocated; }
int64_t heap_blocks_live() { return allocated - deleted; }

FailingAllocation::FailingAllocation(int64_t index) : countdown_(index) { countdown = &countdown_; }
FailingAllocation::~FailingAllocation() { countdown = nullptr; }

}  // namespace twite::test

#ifndef TWITE_THREAD_SANITIZER

using twite::test::release;
using twite::test::try_allocate;

void* operator new(size_t bytes) {
  void* block = try_allocate(bytes);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
void* operator new[](size_t bytes) { return operator new(bytes); }
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return try_allocate(bytes);
}
void* operator new[](size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return try_allocate(bytes);
}
void operator delete(void* block) noexcept { release(block); }
void operator delete[](void* block) noexcept { release(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { release(block); }
void operator delete[](void* block, size_t /*bytes*/) noexcept { release(block); }

#endif
