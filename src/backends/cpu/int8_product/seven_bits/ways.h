// Multiplying with AVX2's pmaddubsw, which cannot saturate while weights lie from -64 to 64.
// Quantizers make such weights for processors without VNNI.
#pragma once

#include "backends/cpu/int8_product/vector_x86.h"

namespace twite::cpu::int8_product::TWITE_TIER {

inline constexpr int kLargestWeight = 64;

// Sums of two products, in 16 bits.
TWITE_INLINE Shorts multiply_bytes(Register elements, Register weights) {
  return as<Shorts>(_mm256_maddubs_epi16(elements, weights));
}
TWITE_INLINE Sums add_neighbours(Shorts x) {
  return as<Sums>(_mm256_madd_epi16(as<Register>(x), _mm256_set1_epi16(1)));
}

struct Direct : X86Method {
  using Element = uint8_t;
  static constexpr int kGroup = 4;
  static constexpr int kSpeed = 4 * kLanes;
  static constexpr int kRows[kMaxVectors] = {8, 4};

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
        sums[r][v] += add_neighbours(multiply_bytes(x, w[v]));
        pin(sums[r][v]);
      }
    }
  }

  TWITE_INLINE static Sums add_term(Sums sums, Bytes elements) {
    return sums + add_neighbours(multiply_bytes(as<Register>(elements), _mm256_set1_epi8(1)));
  }
};

// Direct spends half of its multiplications on widening. Here four steps, a stretch, are added up
// in 16 bits first. A lane then has eight products, and starts from its center, -128 times the sum
// of their weights. So it ends as the sum of (x - 128) w, which fits whatever x is if the
// magnitudes of those weights add up to less than 255. The few stretches with heavier weights go as
// in Direct.
//
// A panel's centers are a vector of sums for each of its vectors, which takes them all back, and
// then as many vectors for each stretch.
struct Centered : Direct {
  static constexpr size_t kSteps = 4;
  static constexpr size_t kStretch = kSteps * kStep;
  static constexpr uint16_t kTooHeavy = 1;  // As a stretch's first center, which is otherwise even.
  static_assert(kStretch == kCenteredDepth);

  template <int Rows, int Vectors>
  TWITE_INLINE static void add_stretch(Sums (&sums)[Rows][Vectors],
                                       const Element* const (&rows)[Rows], size_t k,
                                       const Weight* weights, const int16_t* centers) {
    Shorts parts[Rows][Vectors];
    TWITE_UNROLL
    for (size_t s = 0; s < kSteps; ++s) {
      Register w[Vectors];
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        w[v] = load<Register>(weights + (s * Vectors + v) * kVectorBytes);
        pin(w[v]);
      }
      TWITE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Register x = broadcast(rows[r] + k + s * kStep);
        TWITE_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          parts[r][v] = multiply_bytes(x, w[v]) +
                        (s == 0 ? load<Shorts>(centers + v * 2 * kLanes) : parts[r][v]);
          pin(parts[r][v]);
          if (s + 1 < kSteps) continue;
          // The registers are full of parts, so the sums stay in memory.
          sums[r][v] += add_neighbours(parts[r][v]);
          __asm__ volatile("" : "+m"(sums[r][v]));
        }
      }
    }
  }

  template <int Rows, int Vectors>
  TWITE_INLINE static void add_steps(Sums (&sums)[Rows][Vectors],
                                     const Element* const (&rows)[Rows], size_t k, size_t end,
                                     const Weight* weights) {
    Sums held[Rows][Vectors];
    TWITE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      held[i / Vectors][i % Vectors] = sums[i / Vectors][i % Vectors];
    }
    const Zero zeros[Vectors] = {};
    for (; k != end; k += kStep, weights += Vectors * kVectorBytes) {
      step<kStep>(held, rows, k, weights, zeros);
    }
    TWITE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] = held[i / Vectors][i % Vectors];
      __asm__ volatile("" : "+m"(sums[i / Vectors][i % Vectors]));
    }
  }

  template <int Rows, int Vectors>
  TWITE_INLINE static void accumulate(Sums (&sums)[Rows][Vectors],
                                      const Element* const (&rows)[Rows], const TileArgs& args,
                                      uintptr_t& ahead) {
    constexpr size_t kWidth = size_t{Vectors} * kLanes;
    const auto* weights = static_cast<const Weight*>(args.weights);
    const int16_t* centers = args.centers;
    const size_t ahead_step = kSteps * args.ahead_step;
    TWITE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] -= load<Sums>(centers + i % Vectors * 2 * kLanes);
      __asm__ volatile("" : "+m"(sums[i / Vectors][i % Vectors]));
    }
    for (size_t run = 0; run < args.windows.run_count; ++run) {
      size_t k = args.windows.runs[run];
      const size_t end = k + args.windows.depth;
      for (const size_t last = end - args.windows.depth % kStretch; k != last; k += kStretch) {
        centers += 2 * kWidth;
        if (load<uint16_t>(centers) == kTooHeavy) [[unlikely]] {
          add_steps(sums, rows, k, k + kStretch, weights);
        } else {
          add_stretch(sums, rows, k, weights, centers);
        }
        weights += kStretch * kWidth;
        __builtin_prefetch(as<const char*>(ahead), 0, 2);
        ahead += ahead_step;
      }
      if (k == end) continue;
      add_steps(sums, rows, k, end, weights);
      weights += (end - k) * kWidth;
    }
  }
};

template <int Vectors>
bool center_panel(const int8_t* weights, size_t runs, size_t depth, int16_t* to) {
  constexpr size_t kWidth = size_t{Vectors} * kLanes;
  const Register ones = _mm256_set1_epi8(1);
  const size_t stretches = depth / Centered::kStretch;
  Sums totals[Vectors] = {};
  int16_t* centers = to;
  size_t heavy = 0;
  for (size_t run = 0; run < runs; ++run, weights += depth * kWidth) {
    for (size_t i = 0; i < stretches; ++i) {
      const int8_t* const first = weights + i * Centered::kStretch * kWidth;
      centers += 2 * kWidth;
      Shorts found[Vectors];
      Shorts magnitudes{};
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const auto at = [&](size_t s) TWITE_INLINE_LAMBDA {
          return load<Register>(first + (s * Vectors + v) * kVectorBytes);
        };
        const auto size = [&](size_t s) TWITE_INLINE_LAMBDA { return _mm256_abs_epi8(at(s)); };
        // A byte that saturates has 255, which is too heavy anyway.
        const Register sizes =
            _mm256_adds_epu8(_mm256_add_epi8(size(0), size(1)), _mm256_add_epi8(size(2), size(3)));
        magnitudes |= multiply_bytes(sizes, ones) + 1;
        const auto sum = [&](size_t s) TWITE_INLINE_LAMBDA { return multiply_bytes(ones, at(s)); };
        found[v] = -((sum(0) + sum(1)) + (sum(2) + sum(3))) << 7;
      }
      if (_mm256_testz_si256(as<Register>(magnitudes), _mm256_set1_epi16(-256)) == 0) {
        store(centers, Centered::kTooHeavy);
        ++heavy;
        continue;
      }
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        store(centers + v * 2 * kLanes, found[v]);
        totals[v] += add_neighbours(found[v]);
      }
    }
  }
  TWITE_UNROLL
  for (int v = 0; v < Vectors; ++v) store(to + v * 2 * kLanes, totals[v]);
  // With more, wrongly guessed branches take all that the others gain.
  return 3 * heavy <= runs * stretches;
}

inline bool center(const int8_t* weights, size_t vectors, size_t runs, size_t depth, int16_t* to) {
  return (vectors == 1 ? center_panel<1> : center_panel<2>)(weights, runs, depth, to);
}

inline bool has_seven_bits(const int8_t* weights, size_t count) {
  Register most{};
  for (size_t i = 0; i != count; i += kVectorBytes) {
    most = _mm256_max_epu8(most, _mm256_abs_epi8(load<Register>(weights + i)));
  }
  const Register excess = _mm256_subs_epu8(most, _mm256_set1_epi8(kLargestWeight));
  return _mm256_testz_si256(excess, excess) != 0;
}

}  // namespace twite::cpu::int8_product::TWITE_TIER
