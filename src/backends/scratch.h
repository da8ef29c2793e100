// Memory that a step uses while it runs. Its content does not last between runs.
//
// Some is shared, and the rest is a room for each worker. The runtime gives a worker the same room
// in every step, since writing over what another core has in its cache can take longer than
// computing it.
#pragma once

#include <algorithm>
#include <cstddef>

namespace twite {

struct ScratchSize {
  size_t shared = 0;
  size_t room = 0;  // Unless it is 0, it and `shared` are multiples of kAlignment.

  size_t total(int threads) const { return shared + room * static_cast<size_t>(threads); }

  // Grows to serve another use as well, at another time.
  void cover(const ScratchSize& other) {
    shared = std::max(shared, other.shared);
    room = std::max(room, other.room);
  }
};

// Each part is aligned to kAlignment.
struct Scratch {
  std::byte* shared = nullptr;
  std::byte* rooms = nullptr;
  size_t room_stride = 0;

  // In one piece of ScratchSize::total() bytes.
  static Scratch in(std::byte* memory, const ScratchSize& size) {
    return {memory, memory + size.shared, size.room};
  }
};

}  // namespace twite
