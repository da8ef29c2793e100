// Sharing a step's work between threads, and laying out its scratch memory.
#pragma once

#include <algorithm>
#include <utility>

#include "backends/scratch.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/team.h"

namespace twite::cpu {

// Sizes that were bound fit the address space, so they can be used as offsets.
inline size_t to_size(int64_t value) { return static_cast<size_t>(value); }

// `items` pieces of work, cut into tasks of nearly equal length. The first is one of the longest.
// Those are spread evenly, so that a worker's share is the same part of a tensor in every step.
struct Split {
  int64_t items = 0;
  int64_t tasks = 1;

  int64_t begin(int64_t task) const {
    return task * (items / tasks) + (task * (items % tasks) + tasks - 1) / tasks;
  }
  int64_t end(int64_t task) const { return begin(task + 1); }

  // Calls body(begin, end, worker) for each task.
  template <class Body>
  void run(Team& team, const Body& body) const {
    team.parallel_for(tasks,
                      [&](int64_t task, int worker) { body(begin(task), end(task), worker); });
  }
};

// Register tiles that cover some pixels, and differ in height by one at most: 49 pixels are 4 tiles
// of 6 and 5 of 5. A tile of one pixel would have too few sums to keep the core busy. It counts in
// 32 bits, since small cores divide slowly.
struct EvenTiles {
  EvenTiles(int64_t pixels, int tallest)
      : count(static_cast<uint32_t>(pixels + tallest - 1) / static_cast<uint32_t>(tallest)),
        height(static_cast<uint32_t>(pixels) / count),
        taller(static_cast<uint32_t>(pixels) % count) {}

  size_t taller_pixels() const { return size_t{taller} * (height + 1); }

  uint32_t count;
  uint32_t height;
  uint32_t taller;  // The first so many have one more pixel.
};

// The time of a piece of work is counted in elements that pass through a simple loop. A task of
// this many takes a few microseconds, which pays for handing it to another thread.
inline constexpr int64_t kLeastTaskCost = int64_t{1} << 14;
// And one of this many takes some milliseconds. Cancellation is polled between tasks.
inline constexpr int64_t kMostTaskCost = int64_t{1} << 24;
// With several tasks each, a thread that falls behind can be relieved.
inline constexpr int64_t kTasksPerThread = 4;

inline Split split_work(int64_t items, int64_t cost_each, int threads) {
  const double cost = static_cast<double>(items) * static_cast<double>(cost_each);
  const double wanted = threads == 1 ? 1 : static_cast<double>(threads * kTasksPerThread);
  const double tasks = std::max(std::min(wanted, cost / kLeastTaskCost), cost / kMostTaskCost);
  auto count = static_cast<int64_t>(std::min(tasks, static_cast<double>(items)));
  if (count > threads) count -= count % threads;
  return {items, std::max<int64_t>(count, 1)};
}

// A place in the scratch memory.
template <class T>
struct ScratchSlot {
  size_t offset = 0;
  bool in_rooms = false;

  T* in(const Scratch& scratch, int worker = 0) const {
    std::byte* start =
        in_rooms ? scratch.rooms + scratch.room_stride * to_size(worker) : scratch.shared;
    return static_cast<T*>(static_cast<void*>(start + offset));
  }
};

class ScratchLayout {
 public:
  // Room for `count` elements, on cache lines of their own. `workers` is 1, or all of the team.
  template <class T>
  ScratchSlot<T> add(int64_t count, int workers = 1) {
    const int64_t each = round_up(checked_mul(count, sizeof(T)), kAlignment);
    total_ = checked_add(total_, checked_mul(each, workers));
    static_cast<void>(checked_cast<size_t>(total_));
    size_t& end = workers > 1 ? size_.room : size_.shared;
    return {std::exchange(end, end + to_size(each)), workers > 1};
  }

  const ScratchSize& size() const { return size_; }

 private:
  ScratchSize size_;
  int64_t total_ = 0;
};

}  // namespace twite::cpu
