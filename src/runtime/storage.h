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

}  // namespace twite
