// Multiplying with sdot by lane.
#if defined(__aarch64__)

#define TWITE_TIER dotprod
#define TWITE_LANES 4
#include "backends/cpu/int8_product/vector_arm.h"

namespace twite::cpu::int8_product::dotprod {

struct Direct : SignedBytes {
  static constexpr int kGroup = 4;
  static constexpr int kSpeed = 32;
  static constexpr size_t kLongStep = 16;
  static constexpr int kRows[kMaxVectors] = {0, 8, 0, 4};

  template <size_t Depth, int Rows, int Vectors>
  TWITE_INLINE static void step(Sums (&sums)[Rows][Vectors], const Element* const (&rows)[Rows],
                                size_t k, const Weight* weights,
                                const Zero (& /*zeros*/)[Vectors]) {
    constexpr int kPairs = Depth / kGroup * Vectors / 2;
    int8x16_t w[kPairs][2];
    const auto load_pair = [&](int pair) TWITE_INLINE_LAMBDA {
      w[pair][0] = vld1q_s8(weights + 2 * pair * kVectorBytes);
      w[pair][1] = vld1q_s8(weights + (2 * pair + 1) * kVectorBytes);
    };
    load_pair(0);
    int8x16_t x[Rows];
    TWITE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      x[r] = Depth == kLongStep ? vld1q_s8(rows[r] + k)
                                : as<int8x16_t>(Sums{load<uint32_t>(rows[r] + k)});
    }
    for_each_index<kPairs>([&](auto pair) TWITE_INLINE_LAMBDA {
      constexpr int kPair = decltype(pair)::kValue;
      constexpr int kLane = 2 * kPair / Vectors;
      if constexpr (kPair + 1 < kPairs) load_pair(kPair + 1);
      w[kPair][0] = pinned(w[kPair][0]);
      TWITE_UNROLL
      for (int i = 0; i < 2 * Rows; ++i) {
        Sums& sum = sums[i / 2][2 * kPair % Vectors + i % 2];
        sum =
            pinned(as<Sums>(vdotq_laneq_s32(as<int32x4_t>(sum), w[kPair][i % 2], x[i / 2], kLane)));
      }
    });
  }
};

}  // namespace twite::cpu::int8_product::dotprod

#include "backends/cpu/int8_product/make_table.h"

constinit const twite::cpu::int8_product::Table twite::cpu::int8_product::kDotProdTable =
    dotprod::make_table("dotprod");

#endif
