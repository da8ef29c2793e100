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
    int8x16_t x[Rows];
    TWITE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      x[r] = Depth == kLongStep ? vld1q_s8(rows[r] + k)
                                : as<int8x16_t>(splat(load<uint32_t>(rows[r] + k)));
    }
    for_each_index<Depth / kGroup>([&](auto lane) TWITE_INLINE_LAMBDA {
      constexpr int kLane = decltype(lane)::kValue;
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const int8x16_t w = vld1q_s8(weights + (kLane * Vectors + v) * kVectorBytes);
        TWITE_UNROLL
        for (int r = 0; r < Rows; ++r) {
          sums[r][v] = as<Sums>(vdotq_laneq_s32(as<int32x4_t>(sums[r][v]), w, x[r], kLane));
        }
      }
    });
  }
};

}  // namespace twite::cpu::int8_product::dotprod

#include "backends/cpu/int8_product/make_table.h"

constinit const twite::cpu::int8_product::Table twite::cpu::int8_product::kDotProdTable =
    dotprod::make_table("dotprod");

#endif
