// A memory plan that lasts while sizes change a little, as they do at each step of a decoder.
#pragma once

#include <span>
#include <vector>

#include "backends/memory_plan.h"

namespace twite {

// The first plan is tight. In a later one, the blocks that were growing get room to grow further.
class StandingPlan {
 public:
  // Plans anew only if a block has outgrown its room or has another lifetime, or most of the room
  // has fallen idle.
  void fit(std::span<const Block> blocks);

  size_t offset(size_t block) const { return static_cast<size_t>(plan_.offsets[block]); }
  size_t arena_bytes() const { return arena_bytes_; }

 private:
  std::vector<Block> rooms_;  // What `plan_` was made and verified for.
  std::vector<int64_t> latest_;
  MemoryPlan plan_;
  size_t arena_bytes_ = 0;
};

}  // namespace twite
