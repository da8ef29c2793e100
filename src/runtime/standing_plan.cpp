#include "runtime/standing_plan.h"

#include <algorithm>

#include "base/checked.h"

namespace twite {
namespace {

// An eighth more, but a small block doubles.
int64_t with_room_to_grow(int64_t bytes) {
  constexpr int64_t kSmall = 16 << 10;
  return checked_add(bytes, std::max(bytes / 8, std::min(bytes, kSmall)));
}

}  // namespace

void StandingPlan::fit(std::span<const Block> blocks) {
  const bool first = !std::ranges::equal(rooms_, blocks, [](const Block& a, const Block& b) {
    return a.first == b.first && a.last == b.last;
  });
  bool outgrown = false;
  double needed = 0;
  double room = 0;
  for (size_t i = 0; !first && i < blocks.size(); ++i) {
    outgrown = outgrown || blocks[i].bytes > rooms_[i].bytes;
    needed += static_cast<double>(blocks[i].bytes);
    room += static_cast<double>(rooms_[i].bytes);
  }

  latest_.resize(blocks.size());
  if (first || outgrown || needed < room / 4) {
    std::vector<Block> rooms(blocks.begin(), blocks.end());
    for (size_t i = 0; outgrown && i < rooms.size(); ++i) {
      if (rooms[i].bytes > latest_[i]) rooms[i].bytes = with_room_to_grow(rooms[i].bytes);
    }
    MemoryPlan plan = plan_memory(rooms);
    arena_bytes_ = checked_cast<size_t>(plan.arena_bytes);
    plan_ = std::move(plan);
    rooms_ = std::move(rooms);
  }
  for (size_t i = 0; i < blocks.size(); ++i) latest_[i] = blocks[i].bytes;
}

}  // namespace twite
