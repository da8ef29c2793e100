// Multiplying with pmaddwd, where there is no VNNI. Unlike pmaddubsw it never saturates.
#pragma once

#include "backends/cpu/int8_product/vector_x86.h"

#define TWITE_HAS_PAIRED

namespace twite::cpu::int8_product::TWITE_TIER {

TWITE_INLINE Sums multiply_pairs(Shorts a, Shorts b) {
  return as<Sums>(TWITE_MM(madd_epi16)(as<Register>(a), as<Register>(b)));
}

// For a few pixels, which would not pay for widening a panel first.
struct Direct : X86Method {
  using Element = uint16_t;
  static constexpr int kGroup = 2;
  static constexpr int kSpeed = 5 * kLanes / 2;
  static constexpr int kWide = kLanes == 16 ? 2 : 0;
  static constexpr int kRows[kMaxVectors] = {kLanes == 4 ? 0 : 2, 2, kWide, kWide};

  using Zero = Shorts;
  TWITE_INLINE static Zero load_zero(const int8_t* zeros, int vector) {
    return load_widened(zeros + vector * kLanes * kGroup);
  }

  template <size_t Depth, int Rows, int Vectors>
  TWITE_INLINE static void step(Sums (&sums)[Rows][Vectors], const Element* const (&rows)[Rows],
                                size_t k, const Weight* weights, const Zero (&zeros)[Vectors]) {
    TWITE_UNROLL
    for (size_t i = 0; i < Depth; i += kGroup) {
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Shorts w = load_widened(weights + (i * Vectors + v * kGroup) * kLanes) - zeros[v];
        TWITE_UNROLL
        for (int r = 0; r < Rows; ++r) {
          sums[r][v] += multiply_pairs(w, as<Shorts>(broadcast(rows[r] + k + i)));
          pin(sums[r][v]);
        }
      }
    }
  }

  // x0 x2 + x1 x3, of each four elements.
  TWITE_INLINE static Sums add_term(Sums sums, Bytes elements) {
    const Register shifted = TWITE_MM(srli_epi64)(as<Register>(elements), 32);
    return sums + multiply_pairs(as<Shorts>(elements), as<Shorts>(shifted));
  }
};

// Winograd's inner product, which trades every other multiplication for an addition:
//   x0 w0 + x2 w2 = (x0 + w2) (x2 + w0) - x0 x2 - w0 w2
// The last two terms belong to a pixel and to a column, and so cost next to nothing. There are as
// many instructions as before, but a core has more ports that add than ports that multiply.
struct Paired : Method {
  using Element = uint16_t;
  using Weight = int16_t;
  static constexpr int kRows = 4;

  template <size_t Depth, int Rows, int Vectors>
  TWITE_INLINE static void step(Sums (&sums)[Rows][Vectors], const Element* const (&rows)[Rows],
                                size_t k, const Weight* weights,
                                const Zero (& /*zeros*/)[Vectors]) {
    Shorts w[2][Vectors];
    TWITE_UNROLL
    for (int i = 0; i < 2 * Vectors; ++i) {
      w[i / Vectors][i % Vectors] = load<Shorts>(weights + i * 2 * kLanes);
      pin(w[i / Vectors][i % Vectors]);
    }
    TWITE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const auto first = as<Shorts>(broadcast(rows[r] + k));
      const auto second = as<Shorts>(broadcast(rows[r] + k + 2));
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[r][v] += multiply_pairs(first + w[1][v], second + w[0][v]);
        pin(sums[r][v]);
      }
    }
  }
};

inline void widen(const int8_t* weights, const int8_t* zeros, size_t vectors, size_t depth,
                  int16_t* to) {
  constexpr size_t kEach = size_t{2} * kLanes;
  const size_t stride = vectors * kEach;
  for (size_t v = 0; v < stride; v += kEach) {
    const Shorts zero = load_widened(zeros + v);
    for (size_t i = v; i < depth / 2 * stride; i += 2 * stride) {
      store(to + i, load_widened(weights + i) - zero);
      store(to + i + stride, load_widened(weights + i + stride) - zero);
    }
  }
}

}  // namespace twite::cpu::int8_product::TWITE_TIER
