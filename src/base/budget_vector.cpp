#include "base/budget_vector.h"

#include <new>

#include "base/memory_charge.h"

namespace twite {
namespace {

// Lies before the elements.
struct alignas(std::max_align_t) BlockCharge {
  MemoryCharge charge;
};

}  // namespace

void* allocate_within_budget(size_t bytes) {
  require_within_memory_limit(bytes);  // Before the heap is asked, which may not refuse gently.
  void* block = ::operator new(sizeof(BlockCharge) + bytes);
  try {
    return new (block) BlockCharge{MemoryCharge(bytes)} + 1;
  } catch (...) {
    ::operator delete(block);
    throw;
  }
}

void free_within_budget(void* data) noexcept {
  BlockCharge* block = static_cast<BlockCharge*>(data) - 1;
  block->~BlockCharge();
  ::operator delete(block);
}

}  // namespace twite
