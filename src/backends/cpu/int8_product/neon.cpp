// Multiplying 16-bit elements by lane. A weight is widened as its zero point is subtracted.
#if defined(__aarch64__) || defined(__arm__)

#define TWITE_TIER neon
#define TWITE_LANES 4
#include "backends/cpu/int8_product/vector_arm.h"

namespace twite::cpu::int8_product::neon {

struct Direct : Method {
  using Element = uint16_t;
  static constexpr int kGroup = 1;
  static constexpr int kSpeed = 6;
#if defined(__aarch64__)
  static constexpr int kRows[kMaxVectors] = {0, 4, 0, 4};
#else
  static constexpr int kRows[kMaxVectors] = {0, 4, 0, 0};
#endif

  using Zero = int8x8_t;  // Of two vectors.
  TWITE_INLINE static Zero load_zero(const int8_t* zeros, int vector) {
    return vld1_s8(zeros + vector / 2 * 2 * kLanes);
  }

  template <size_t Depth, int Rows, int Vectors>
  TWITE_INLINE static void step(Sums (&sums)[Rows][Vectors], const Element* const (&rows)[Rows],
                                size_t k, const Weight* weights, const Zero (&zeros)[Vectors]) {
    int16x4_t x[Rows];
    TWITE_UNROLL
    for (int r = 0; r < Rows; ++r) x[r] = as<int16x4_t>(vld1_u16(rows[r] + k));
    for_each_index<Depth>([&](auto lane) TWITE_INLINE_LAMBDA {
      constexpr int kLane = decltype(lane)::kValue;
      TWITE_UNROLL
      for (int v = 0; v < Vectors; v += 2) {
        const int16x8_t w = vsubl_s8(vld1_s8(weights + (kLane * Vectors + v) * kLanes), zeros[v]);
        TWITE_UNROLL
        for (int r = 0; r < Rows; ++r) {
          const auto low = as<int32x4_t>(sums[r][v]);
          const auto high = as<int32x4_t>(sums[r][v + 1]);
          sums[r][v] = as<Sums>(vmlal_lane_s16(low, vget_low_s16(w), x[r], kLane));
          sums[r][v + 1] = as<Sums>(vmlal_lane_s16(high, vget_high_s16(w), x[r], kLane));
        }
      }
    });
  }
};

}  // namespace twite::cpu::int8_product::neon

#include "backends/cpu/int8_product/make_table.h"

constinit const twite::cpu::int8_product::Table twite::cpu::int8_product::kNeonTable =
    neon::make_table("neon");

#endif
