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
  static constexpr size_t kLongStep = 16;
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
    constexpr int kSteps = Depth / kStep;
    int8x16_t x[kSteps][Rows / 2];
    TWITE_UNROLL
    for (int r = 0; r < Rows; r += 2) {
      if constexpr (kSteps == 1) {
        x[0][r / 2] = vcombine_s8(vld1_s8(rows[r] + k), vld1_s8(rows[r + 1] + k));
      } else {
        const auto a = load<uint64x2_t>(rows[r] + k);
        const auto b = load<uint64x2_t>(rows[r + 1] + k);
        x[0][r / 2] = pinned(as<int8x16_t>(vzip1q_u64(a, b)));
        x[1][r / 2] = pinned(as<int8x16_t>(vzip2q_u64(a, b)));
      }
    }
    // The tallest tile has registers for a pair ahead only once its first step is done.
    constexpr int kPairs = kSteps * Vectors;
    constexpr int kFirstEarly = Rows * (Vectors + 1) > 28 && kSteps > 1 ? Vectors + 1 : 1;
    int8x16_t w[kPairs][2];
    const auto load_pair = [&](int i) TWITE_INLINE_LAMBDA {
      w[i][0] = vld1q_s8(weights + 2 * i * kVectorBytes);
      w[i][1] = vld1q_s8(weights + (2 * i + 1) * kVectorBytes);
    };
    TWITE_UNROLL
    for (int i = 0; i < kPairs; ++i) {
      if (i < kFirstEarly) load_pair(i);
      if (i + 1 >= kFirstEarly && i + 1 < kPairs) load_pair(i + 1);
      w[i][0] = pinned(w[i][0]);
      TWITE_UNROLL
      for (int j = 0; j < Rows; ++j) {
        const int half = j / (Rows / 2);
        const int pair = j % (Rows / 2);
        Sums& square = sums[2 * pair + half][i % Vectors];
        square =
            pinned(as<Sums>(vmmlaq_s32(as<int32x4_t>(square), x[i / Vectors][pair], w[i][half])));
      }
    }
  }
};

}  // namespace twite::cpu::int8_product::i8mm

#include "backends/cpu/int8_product/make_table.h"

constinit const twite::cpu::int8_product::Table twite::cpu::int8_product::kI8mmTable =
    i8mm::make_table("i8mm");

#endif
