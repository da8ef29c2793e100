// Replays a plan step by step, keeping the ranges that are in use.

#include <algorithm>
#include <map>
#include <tuple>

#include "backends/memory_plan.h"
#include "base/error.h"
#include "base/memory.h"

namespace twite {
namespace {

void demand(bool holds, size_t block, const char* otherwise) {
  if (!holds) fail(Code::kInternal, "the memory plan is wrong: block ", block, ' ', otherwise);
}

}  // namespace

void verify_plan(std::span<const Block> blocks, const MemoryPlan& plan) {
  demand(plan.offsets.size() == blocks.size(), plan.offsets.size(), "has no offset");
  // Within one step, all blocks begin before any ends.
  std::vector<std::tuple<int, bool, size_t>> events;
  for (size_t i = 0; i < blocks.size(); ++i) {
    const int64_t offset = plan.offsets[i];
    demand(blocks[i].first <= blocks[i].last, i, "ends before it begins");
    demand(offset >= 0 && offset <= plan.arena_bytes - blocks[i].bytes, i, "leaves the arena");
    demand(offset % int64_t{kAlignment} == 0, i, "is not aligned");
    if (blocks[i].bytes == 0) continue;
    events.emplace_back(blocks[i].first, false, i);
    events.emplace_back(blocks[i].last, true, i);
  }
  std::sort(events.begin(), events.end());

  std::map<int64_t, int64_t> in_use;  // From each range's begin to its end.
  for (const auto& [step, ends, i] : events) {
    const int64_t begin = plan.offsets[i];
    if (ends) {
      in_use.erase(begin);
      continue;
    }
    const int64_t end = begin + blocks[i].bytes;
    const auto beyond = in_use.lower_bound(end);
    demand(beyond == in_use.begin() || std::prev(beyond)->second <= begin, i,
           "overlaps another that is live");
    in_use.emplace(begin, end);
  }
}

}  // namespace twite
