// What the tiers share. One that includes this has defined its vector layer.
#pragma once

#include "backends/cpu/half_product/kernels.h"
#include "backends/cpu/kernels/fetch.h"
#include "backends/cpu/kernels/tile.h"

namespace twite::cpu::TWITE_TIER::half {

inline constexpr size_t kLineBytes = kLineFloats * sizeof(float);

// Fetches weights from inside the product's loop, in each turn of which a tile reads `Bytes`.
template <int Pixels, size_t Bytes>
class Lookahead {
 public:
  TWITE_INLINE explicit Lookahead(const HalfArgs& args) : cursor_(args.ahead) {}

  TWITE_INLINE void start_tile(const HalfArgs& args) {
    const auto panel = __builtin_bit_cast(uintptr_t, args.weights);
    // Once the next panel is in, fetching the present one again costs nothing.
    done_ = done_ || cursor_ >= args.ahead_end;
    if (done_) cursor_ = panel;
    if (kStreams) cursor_ = panel + kStreamDistance;
  }

  TWITE_INLINE void turn() {
    TWITE_UNROLL
    for (size_t line = 0; line < kEach; line += kLineBytes) {
      __builtin_prefetch(__builtin_bit_cast(const char*, cursor_ + line), 0, 2);
    }
    cursor_ += kEach;
  }

 private:
  // A lone pixel reads each weight once, so memory sets its pace, and all lines are asked for.
  static constexpr bool kStreams = Pixels == 1;
  static constexpr size_t kStreamDistance = 4096;
  static constexpr size_t kEach = kStreams ? Bytes : Bytes / 4;

  uintptr_t cursor_;
  bool done_ = false;
};

// Starts fetching the lines of a tile's results, which are needed only when its sums are done.
template <int Pixels, int Columns>
TWITE_INLINE void fetch_results(const Finish& finish, size_t offset) {
  _Pragma("GCC unroll 1") for (int p = 0; p < Pixels; ++p, offset += finish.stride) {
    TWITE_UNROLL
    for (int line = 0; line < Columns; line += kLineFloats) {
      fetch_to_write(finish.out + offset + line);
      if (finish.residual != nullptr) __builtin_prefetch(finish.residual + offset + line);
    }
  }
}

// Puts Multiply<p, v>::run into the table, for each tile that `Tallest` allows.
template <template <int, int> class Multiply, const int* Tallest, int Vectors = 1, int Pixels = 1>
constexpr HalfKernels with_tiles(HalfKernels table) {
  if constexpr (Vectors > kMaxHalfVectors) {
    return table;
  } else if constexpr (Pixels > Tallest[Vectors - 1]) {
    return with_tiles<Multiply, Tallest, Vectors + 1>(table);
  } else {
    table.pixels[Vectors - 1] = Pixels;
    table.multiply[Vectors - 1][Pixels - 1] = Multiply<Pixels, Vectors>::run;
    return with_tiles<Multiply, Tallest, Vectors, Pixels + 1>(table);
  }
}

}  // namespace twite::cpu::TWITE_TIER::half
