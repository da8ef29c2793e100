// The one allocator of large memory, with the process's budget.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace twite {

// A cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

// Owns uninitialized bytes, aligned to kAlignment. A large buffer is mapped from the system, on
// huge pages where there are any, and goes back to it when freed.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t bytes);  // Fails with kOutOfMemory. 0 bytes give a pointer too.
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  ~Buffer();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  template <class T>
  T* as() const {
    return static_cast<T*>(static_cast<void*>(data_));
  }

 private:
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }

  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

// What counts against the limit on memory, in limits.h.
uint64_t memory_in_use();

// How many buffers the process has made so far.
uint64_t buffers_allocated();

}  // namespace twite
