// Memory that is used again from call to call.
#pragma once

#include "base/memory.h"

namespace twite {

// Makes `buffer` hold at least `bytes`, and may lose its content. A large buffer of which little is
// needed is given back, so that one call with large inputs does not cost memory for ever.
inline void refit(Buffer& buffer, size_t bytes) {
  constexpr size_t kNeverShrunk = size_t{1} << 20;
  const bool wasteful = buffer.size() > kNeverShrunk && bytes < buffer.size() / 4;
  if (buffer.data() != nullptr && bytes <= buffer.size() && !wasteful) return;
  buffer = Buffer();  // First, so that the two are never held together.
  buffer = Buffer(bytes);
}

// The same for memory whose size follows the inputs. Once it has had to grow again after it was
// given back, sizes evidently swing. It then stays, within reason, so that each large call does not
// have to fault in fresh pages.
class Arena {
 public:
  std::byte* data() const { return buffer_.data(); }
  size_t size() const { return buffer_.size(); }

  void fit(size_t bytes) {
    constexpr size_t kMostKept = size_t{32} << 20;
    const size_t before = size();
    if (swings_ && data() != nullptr && bytes <= before && before <= kMostKept) return;
    refit(buffer_, bytes);
    swings_ = swings_ || (shrank_ && size() > before);
    shrank_ = shrank_ || size() < before;
  }

 private:
  Buffer buffer_;
  bool shrank_ = false;
  bool swings_ = false;
};

}  // namespace twite
