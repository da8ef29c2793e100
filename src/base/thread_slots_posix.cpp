// What each thread has for itself, on POSIX systems. thread_text.h says why it is no thread_local.

#include <pthread.h>

#include <cstdlib>
#include <cstring>

#include "base/pages.h"
#include "base/thread_text.h"

namespace twite::os {
namespace {

// Its key is never deleted, since an app's threads may still call while the process ends.
class ThreadSlot {
 public:
  // A thread that ends calls `at_end`, which must outlast this library: it may be unloaded by then.
  explicit ThreadSlot(void (*at_end)(void*) = nullptr)
      : exists_(pthread_key_create(&key_, at_end) == 0) {}

  bool exists() const { return exists_; }
  void* get() const { return exists_ ? pthread_getspecific(key_) : nullptr; }
  // It can fail only in a thread that has never set it.
  bool set(const void* value) const { return exists_ && pthread_setspecific(key_, value) == 0; }

 private:
  pthread_key_t key_{};
  bool exists_;
};

struct TextSlots {
  ThreadSlot copy{::free};
  ThreadSlot lost;  // Set when the latest text could not be copied.
};

const TextSlots& text_slots() {
  static const TextSlots slots;
  return slots;
}

const ThreadSlot& stock_slot() {
  static const ThreadSlot slot;
  return slot;
}

}  // namespace

void set_thread_text(const char* text) noexcept {
  const TextSlots& slots = text_slots();
  void* old = slots.copy.get();
  char* copy = strdup(text);
  const bool kept = slots.copy.set(copy);
  std::free(kept ? old : copy);
  slots.lost.set(kept && copy != nullptr ? nullptr : &slots);
}

const char* thread_text() noexcept {
  const TextSlots& slots = text_slots();
  if (!slots.copy.exists()) return "the system has no thread-local slot left for the message";
  if (const void* copy = slots.copy.get()) return static_cast<const char*>(copy);
  return slots.lost.get() != nullptr ? "out of memory" : "";
}

void* thread_stock() { return stock_slot().get(); }

void set_thread_stock(void* stock) { stock_slot().set(stock); }

}  // namespace twite::os
