// Places tensors in one arena, so that those which are never live together share memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace twite {

// Bytes that are in use from step `first` to step `last`, both included.
struct Block {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct MemoryPlan {
  std::vector<int64_t> offsets;  // For each block. Multiples of kAlignment.
  int64_t arena_bytes = 0;
  int64_t peak_live_bytes = 0;  // With each block rounded up to kAlignment. No arena can be less.
};

// Takes near-linear time. Its result has passed verify_plan().
MemoryPlan plan_memory(std::span<const Block> blocks);

// Fails with kInternal if a block is misaligned, leaves the arena, or overlaps another while both
// are live. It shares no code with the planner.
void verify_plan(std::span<const Block> blocks, const MemoryPlan& plan);

}  // namespace twite
