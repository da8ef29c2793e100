// Fetching ahead, for kernels that are bound by memory. A tile reads a little of many pixels, which
// a processor's own prefetcher does not follow.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace twite::cpu::TWITE_TIER {

// Fetches a line that will be written. The arena's memory has often been another core's, and a
// plain fetch would only share the line, so that the store had to ask for it again.
TWITE_INLINE void fetch_to_write(const float* line) {
#if defined(__AVX2__)
  // The few such processors that lack this instruction ignore it.
  __asm__ volatile("prefetchw %0" : : "m"(*line));
#else
  __builtin_prefetch(line, 1);
#endif
}

// Fetches a few floats, far enough on from `from` for a sweep. Their address is an integer, since
// it may pass the buffer's end, where a prefetch is harmless.
template <int Floats>
TWITE_INLINE void fetch_further_on(const float* from) {
  constexpr uintptr_t kBytesAhead = 8192;
  const uintptr_t first = __builtin_bit_cast(uintptr_t, from) + kBytesAhead;
  TWITE_UNROLL
  for (int i = 0; i < Floats; i += kLineFloats) {
    __builtin_prefetch(__builtin_bit_cast(const float*, first + i * sizeof(float)));
  }
}

// Goes through a stretch in a given number of equal turns.
class Fetcher {
 public:
  TWITE_INLINE Fetcher(const Stretch& stretch, size_t turns)
      : from_(stretch.from),
        floats_(stretch.floats),
        each_((stretch.floats / (turns * kLineFloats + 1) + 1) * kLineFloats) {}

  template <bool Written = false>
  TWITE_INLINE void turn() {
    const size_t end = lesser(done_ + each_, floats_);
    for (; done_ < end; done_ += kLineFloats) {
      Written ? fetch_to_write(from_ + done_) : __builtin_prefetch(from_ + done_, 0, 2);
    }
  }

 private:
  const float* from_;
  size_t floats_;
  size_t each_;
  size_t done_ = 0;
};

}  // namespace twite::cpu::TWITE_TIER
