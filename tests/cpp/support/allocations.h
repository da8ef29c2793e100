// Watching the heap. The test binary replaces operator new and operator delete to do it.
#pragma once

#include <cstdint>

namespace twite::test {

// False under ThreadSanitizer, whose own operators cannot be replaced.
bool heap_is_watched();

// Over all threads: the calls of operator new so far, and the blocks that are not yet deleted.
int64_t heap_allocations();
int64_t heap_blocks_live();

// While it lives, this thread's allocation number `index`, counted from 0, throws std::bad_alloc.
class FailingAllocation {
 public:
  explicit FailingAllocation(int64_t index);
  FailingAllocation(const FailingAllocation&) = delete;
  FailingAllocation& operator=(const FailingAllocation&) = delete;
  ~FailingAllocation();

  bool happened() const { return countdown_ < 0; }

 private:
  int64_t countdown_;
};

}  // namespace twite::test
