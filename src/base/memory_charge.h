// Counts memory that comes from elsewhere, such as a driver, against the limit of memory.h.
#pragma once

#include <cstdint>

namespace twite {

class MemoryCharge {
 public:
  explicit MemoryCharge(uint64_t bytes);  // Fails with kOutOfMemory.
  MemoryCharge(const MemoryCharge&) = delete;
  MemoryCharge& operator=(const MemoryCharge&) = delete;
  ~MemoryCharge();

 private:
  uint64_t bytes_;
};

// Fails with kOutOfMemory if so many bytes would pass the limit even with nothing else in use.
void require_within_memory_limit(uint64_t bytes);

// How many more bytes the limit allows now.
uint64_t memory_left();

}  // namespace twite
