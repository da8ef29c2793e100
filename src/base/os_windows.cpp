// Memory and threads on Windows.

#include <malloc.h>
#include <process.h>

#include <cstdlib>
#include <cstring>

#include "base/memory.h"
#include "base/os.h"
#include "base/pages.h"
#include "base/thread_text.h"
#include "base/win32.h"

namespace twite::os {
namespace {

// Below this, whole pages from the system cost more than the heap's slack does.
constexpr size_t kLeastInPages = size_t{512} << 10;

// The default is whatever the program's own file asks for.
constexpr unsigned kReservedStackBytes = 1U << 20;

// A DLL is unloaded under a lock that every ending thread needs, so it cannot wait for its threads
// then. Instead it stays in the process, once it has one.
bool stay_loaded() {
  static const char in_this_module = 0;
  HMODULE module = nullptr;
  return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                            reinterpret_cast<LPCWSTR>(&in_this_module), &module) != 0;
}

class WindowsThread final : public Thread {
 public:
  WindowsThread(void* (*body)(void*), void* argument) : body_(body), argument_(argument) {
    const uintptr_t handle = _beginthreadex(nullptr, kReservedStackBytes, run, this,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
    if (handle != 0) handle_ = win32::Handle(reinterpret_cast<HANDLE>(handle));
  }
  ~WindowsThread() override {
    if (started()) WaitForSingleObject(handle_.get(), INFINITE);
  }

  bool started() const { return handle_.is_open(); }

 private:
  static unsigned WINAPI run(void* self) {
    const auto& thread = *static_cast<const WindowsThread*>(self);
    thread.body_(thread.argument_);
    return 0;
  }

  void* (*body_)(void*);
  void* argument_;
  win32::Handle handle_;
};

// A place in each thread, whose text the system frees when the thread ends or the DLL is unloaded.
class TextSlot {
 public:
  TextSlot() = default;
  TextSlot(const TextSlot&) = delete;
  TextSlot& operator=(const TextSlot&) = delete;
  ~TextSlot() { FlsFree(std::exchange(index_, FLS_OUT_OF_INDEXES)); }

  void set(const char* text) const {
    void* old = FlsGetValue(index_);
    char* copy = _strdup(text);
    void* next = copy != nullptr ? copy : no_memory_;
    release(FlsSetValue(index_, next) ? old : next);
  }

  const char* get() const {
    if (index_ == FLS_OUT_OF_INDEXES)
      return "Windows has no thread-local slot left for the message";
    const void* text = FlsGetValue(index_);
    return text != nullptr ? static_cast<const char*>(text) : "";
  }

 private:
  static void WINAPI release(void* text) {
    if (text != no_memory_) std::free(text);
  }

  static inline char no_memory_[] = "out of memory";
  DWORD index_ = FlsAlloc(release);
};

const TextSlot& text_slot() {
  static TextSlot slot;
  return slot;
}

}  // namespace

uint64_t physical_memory() {
  MEMORYSTATUSEX status{.dwLength = sizeof(status)};
  return GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : UINT64_MAX;
}

void* allocate(size_t bytes) {
  if (bytes > PTRDIFF_MAX) return nullptr;
  if (bytes < kLeastInPages) return _aligned_malloc(bytes, kAlignment);
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void release(void* data, size_t bytes) {
  if (bytes < kLeastInPages) {
    _aligned_free(data);
  } else {
    VirtualFree(data, 0, MEM_RELEASE);
  }
}

size_t page_bytes() {
  SYSTEM_INFO info;
  GetSystemInfo(&info);
  return info.dwPageSize;
}

// A reservation can be released only as a whole here, so there are no stocks.
std::byte* reserve_pages(size_t /*bytes*/) { return nullptr; }
void release_pages(std::byte* /*first*/, size_t /*bytes*/) {}
void populate(std::byte* /*first*/, size_t /*bytes*/) {}
void prefer_huge_pages(std::byte* /*first*/, size_t /*bytes*/, bool /*huge*/) {}
void* thread_stock() { return nullptr; }
void set_thread_stock(void* /*stock*/) {}

std::unique_ptr<Thread> Thread::start(void* (*body)(void*), void* argument) {
  if (!stay_loaded()) return nullptr;
  auto thread = std::make_unique<WindowsThread>(body, argument);
  if (!thread->started()) return nullptr;
  return thread;
}

// The shortest sleep here can last 16 ms. This call gives way to a lower priority too.
void give_way() { SwitchToThread(); }

void on_fork(void (* /*handler*/)()) {}

void set_thread_text(const char* text) noexcept { text_slot().set(text); }
const char* thread_text() noexcept { return text_slot().get(); }

}  // namespace twite::os
