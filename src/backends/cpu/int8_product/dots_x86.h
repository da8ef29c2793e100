// Multiplying with VNNI's vpdpbusd: unsigned elements by signed weights, four to a lane.
#pragma once

#include "backends/cpu/int8_product/vector_x86.h"

namespace twite::cpu::int8_product::TWITE_TIER {

TWITE_INLINE Register dot(Register sums, Register elements, Register weights) {
#if TWITE_LANES == 16
  return _mm512_dpbusd_epi32(sums, elements, weights);
#else
  return _mm256_dpbusd_avx_epi32(sums, elements, weights);
#endif
}

struct Direct : X86Method {
  using Element = uint8_t;
  static constexpr int kGroup = 4;
  static constexpr int kSpeed = 6 * kLanes;
  // Eight sums hide the latency on most cores. More than eight rows would spill their pointers.
  static constexpr bool kWide = kLanes == 16;
  static constexpr int kRows[kMaxVectors] = {8, kWide ? 8 : 6, kWide ? 8 : 0, kWide ? 6 : 0};

  // Each sum gets a register of its own before the loops, and leaves it after them.
  template <int Rows, int Vectors>
  TWITE_INLINE static void exchange(Sums (&sums)[Rows][Vectors]) {
    TWITE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) pin(sums[i / Vectors][i % Vectors]);
  }

  template <size_t Depth, int Rows, int Vectors>
  TWITE_INLINE static void step(Sums (&sums)[Rows][Vectors], const Element* const (&rows)[Rows],
                                size_t k, const Weight* weights,
                                const Zero (& /*zeros*/)[Vectors]) {
    Register w[Vectors];
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      w[v] = load<Register>(weights + v * kVectorBytes);
      if constexpr (Rows > 1) pin(w[v]);
    }
    TWITE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Register x = broadcast(rows[r] + k);
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        pin(sums[r][v]);
        sums[r][v] = as<Sums>(dot(as<Register>(sums[r][v]), x, w[v]));
        pin(sums[r][v]);
      }
    }
  }

  TWITE_INLINE static Sums add_term(Sums sums, Bytes elements) {
    return as<Sums>(dot(as<Register>(sums), as<Register>(elements), TWITE_MM(set1_epi8)(1)));
  }
};

}  // namespace twite::cpu::int8_product::TWITE_TIER
