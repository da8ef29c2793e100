// Memory that shows a stray access.
#pragma once

#include <cstddef>

namespace twite::test {

// Bytes in a mapping of their own, flush against a page that faults at one end. The other end has
// such a page too, after some slack. Everything starts as 0xff, which is NaN in every float type.
class Guarded {
 public:
  enum class Flush { kEnd, kStart };

  // An `alignment` that does not divide `bytes` leaves a little slack at the end too.
  Guarded(size_t bytes, Flush flush, size_t alignment = 1);
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

  // Whether nothing has been written to the slack.
  bool intact() const;

 private:
  std::byte* pages_ = nullptr;  // Those between the guards.
  size_t pages_bytes_ = 0;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace twite::test
