// Multiplying with smmla, which takes two pixels and two columns, eight deep.
#if defined(__aarch64__)

#define TWITE_TIER i8mm
#define TWITE_LANES 4
#include "backends/cpu/int8_product/vector_arm.h"

namespace twite::cpu::int8_product::i8mm {

struct Direct : SignedBytes {
  static constexpr int kGroup = 8;
  static constexpr int kSpeed = 64;
  static constexpr size_t kStep = 8;
  static constexpr size_t kLongStep = 8;
  static constexpr int kRowsTogether = 2;
  static constexpr int kRows[kMaxVectors] = {0, 8, 0, 6};

  // Two rows of four columns become the left two columns of both and the right two, or the reverse.
  template <int Rows, int Vectors>
  TWITE_INLINE static void exchange(Sums (&sums)[Rows][Vectors]) {
    TWITE_UNROLL
    for (int r = 0; r < Rows; r += 2) {
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const auto a = as<uint64x2_t>(sums[r][v]);
        const auto b = as<uint64x2_t>(sums[r + 1][v]);
        sums[r][v] = as<Sums>(vzip1q_u64(a, b));
        sums[r + 1][v] = as<Sums>(vzip2q_u64(a, b));
      }
    }
  }

  template <size_t Depth, int Rows, int Vectors>
  TWITE_INLINE static void step(Sums (&sums)[Rows][Vectors], const Element* const (&rows)[Rows],
                                size_t k, const Weight* weights,
                                const Zero (& /*zeros*/)[Vectors]) {
    int8x16_t x[Rows / 2];
    TWITE_UNROLL
    for (int r = 0; r < Rows; r += 2) {
      x[r / 2] = vcombine_s8(vld1_s8(rows[r] + k), vld1_s8(rows[r + 1] + k));
    }
    TWITE_UNROLL
    for (int half = 0; half < 2 * Vectors; ++half) {
      const int8x16_t w = vld1q_s8(weights + half * kVectorBytes);
      TWITE_UNROLL
      for (int r = 0; r < Rows; r += 2) {
        Sums& square = sums[r + half % 2][half / 2];
        square = as<Sums>(vmmlaq_s32(as<int32x4_t>(square), x[r / 2], w));
      }
    }
  }
};

}  // namespace twite::cpu::int8_product::i8mm

#include "backends/cpu/int8_product/make_table.h"

constinit const twite::cpu::int8_product::Table twite::cpu::int8_product::kI8mmTable =
    i8mm::make_table("i8mm");

#endif
