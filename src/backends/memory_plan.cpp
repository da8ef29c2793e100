// The best placement is NP-hard to find, and no one greedy order suits all networks. So several are
// tried, until one comes close to the peak of live bytes.

#include "backends/memory_plan.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/checked.h"
#include "base/memory.h"

namespace twite {
namespace {

using Order = std::vector<size_t>;

// Placing by order takes time for each pair of blocks that are live together. Real networks have a
// few pairs for each block; past this many, the sweep's plan stands.
constexpr size_t kPairsForEachBlock = 64;
constexpr size_t kFreePairs = size_t{1} << 16;
constexpr int kMostRepairs = 24;

// The indices of the blocks, by ascending key.
template <class Key>
Order sorted_by(const std::vector<Block>& blocks, const Key& key) {
  std::vector<std::pair<double, size_t>> keyed;
  keyed.reserve(blocks.size());
  for (const Block& block : blocks) keyed.emplace_back(key(block), keyed.size());
  std::sort(keyed.begin(), keyed.end());
  Order order;
  order.reserve(blocks.size());
  for (const auto& [unused, index] : keyed) order.push_back(index);
  return order;
}

// A best-fit allocator over an arena that grows at its end.
class Heap {
 public:
  int64_t take(int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      remove(by_offset_.find(offset));
      if (size > bytes) add(offset + bytes, size - bytes);
      return offset;
    }
    return std::exchange(end_, end_ + bytes);
  }

  void give_back(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (const auto after = by_offset_.find(end); after != by_offset_.end()) {
      end += after->second;
      remove(after);
    }
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      --before;
      if (before->first + before->second == offset) {
        offset = before->first;
        remove(before);
      }
    }
    if (end == end_) {
      end_ = offset;
    } else {
      add(offset, end - offset);
    }
  }

 private:
  void add(int64_t offset, int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }
  void remove(std::map<int64_t, int64_t>::iterator hole) {
    by_size_.erase({hole->second, hole->first});
    by_offset_.erase(hole);
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
};

// Allocates and frees in the order of the steps.
MemoryPlan place_by_sweep(const std::vector<Block>& blocks, const Order& by_first) {
  const Order by_last = sorted_by(blocks, [](const Block& block) { return block.last; });
  MemoryPlan plan{std::vector<int64_t>(blocks.size())};
  Heap heap;
  int64_t live = 0;
  auto dying = by_last.begin();
  for (const size_t index : by_first) {
    const Block& block = blocks[index];
    for (; blocks[*dying].last < block.first; ++dying) {
      heap.give_back(plan.offsets[*dying], blocks[*dying].bytes);
      live -= blocks[*dying].bytes;
    }
    plan.offsets[index] = heap.take(block.bytes);
    live += block.bytes;
    plan.peak_live_bytes = std::max(plan.peak_live_bytes, live);
    plan.arena_bytes = std::max(plan.arena_bytes, plan.offsets[index] + block.bytes);
  }
  return plan;
}

// For each block, the others that are live at some step with it.
std::optional<std::vector<Order>> find_rivals(const std::vector<Block>& blocks,
                                              const Order& by_first) {
  std::vector<Order> rivals(blocks.size());
  size_t budget = kFreePairs + (kPairsForEachBlock * blocks.size());
  for (auto a = by_first.begin(); a != by_first.end(); ++a) {
    for (auto b = a + 1; b != by_first.end() && blocks[*b].first <= blocks[*a].last; ++b) {
      if (budget-- == 0) return std::nullopt;
      rivals[*a].push_back(*b);
      rivals[*b].push_back(*a);
    }
  }
  return rivals;
}

// Gives each block in turn the lowest offset that is clear of its rivals.
MemoryPlan place_in_order(const std::vector<Block>& blocks, const std::vector<Order>& rivals,
                          const Order& order) {
  MemoryPlan plan{std::vector<int64_t>(blocks.size(), -1)};
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (const size_t index : order) {
    taken.clear();
    for (const size_t rival : rivals[index]) {
      const int64_t begin = plan.offsets[rival];
      if (begin >= 0) taken.emplace_back(begin, begin + blocks[rival].bytes);
    }
    std::sort(taken.begin(), taken.end());
    int64_t offset = 0;
    for (const auto& [begin, end] : taken) {
      if (offset + blocks[index].bytes <= begin) break;
      offset = std::max(offset, end);
    }
    plan.offsets[index] = offset;
    plan.arena_bytes = std::max(plan.arena_bytes, offset + blocks[index].bytes);
  }
  return plan;
}

// The blocks' sizes are positive and aligned, and their sum does not overflow.
MemoryPlan search(const std::vector<Block>& blocks) {
  const Order by_first = sorted_by(blocks, [](const Block& block) { return block.first; });
  MemoryPlan best = place_by_sweep(blocks, by_first);
  const int64_t peak = best.peak_live_bytes;
  const auto good_enough = [&] { return best.arena_bytes - peak <= peak / 32; };
  if (good_enough()) return best;
  const auto rivals = find_rivals(blocks, by_first);
  if (!rivals) return best;

  const auto largest = [](const Block& block) { return -static_cast<double>(block.bytes); };
  const auto widest = [&](const Block& block) {
    return largest(block) * (block.last - block.first + 1);
  };
  for (Order order : {sorted_by(blocks, largest), sorted_by(blocks, widest)}) {
    for (int repair = 0; repair <= kMostRepairs && !good_enough(); ++repair) {
      const MemoryPlan plan = place_in_order(blocks, *rivals, order);
      if (plan.arena_bytes < best.arena_bytes) best = {plan.offsets, plan.arena_bytes, peak};
      // The block that ended up highest chooses first the next time.
      const auto highest = std::ranges::find_if(order, [&](size_t index) {
        return plan.offsets[index] + blocks[index].bytes == plan.arena_bytes;
      });
      std::rotate(order.begin(), highest, highest + 1);
    }
  }
  return best;
}

}  // namespace

MemoryPlan plan_memory(std::span<const Block> blocks) {
  std::vector<Block> sized;
  int64_t total = 0;
  for (const Block& block : blocks) {
    if (block.bytes == 0) continue;
    sized.push_back({round_up(block.bytes, kAlignment), block.first, block.last});
    total = checked_add(total, sized.back().bytes);
  }
  MemoryPlan plan = search(sized);

  std::vector<int64_t> offsets;
  offsets.reserve(blocks.size());
  auto placed = plan.offsets.begin();
  for (const Block& block : blocks) offsets.push_back(block.bytes == 0 ? 0 : *placed++);
  plan.offsets = std::move(offsets);
  verify_plan(blocks, plan);
  return plan;
}

}  // namespace twite
