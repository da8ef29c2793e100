// A row times narrow weights, in floats. A weight is masked where it lies in its word and is not
// shifted down, since x has been divided by that power of two beforehand.
#pragma once

#include "backends/cpu/narrow_weights/panel.h"

namespace twite::cpu::TWITE_TIER::narrow {

template <int Bits>
struct InFloats {
  static constexpr int kBits = Bits;
  static constexpr int kOffset = 0;
  static constexpr int kMostRows = 2;
  // Eight sums hide the latency of a multiply-add.
  static constexpr int kChains = 8 / kVectors;

  // The highest weight of a word is shifted after all, or it would count as negative.
  TWITE_INLINE static constexpr bool is_highest(int k) { return shift_of<Bits>(k) + Bits == 32; }

  static void prepare(const NarrowSegments& segments, const float* x, const NarrowRow& row) {
    const size_t padded = segments.steps * kNarrowStep;
    float* values = row.values;
    for (size_t s = 0; s != segments.count; ++s) {
      const float* from = padded_segment(segments, s, x, values);
      float sums[kNarrowStep] = {};
      for (const float* end = from + padded; from != end; from += kNarrowStep) {
        TWITE_UNROLL
        for (int k = 0; k < kNarrowStep; ++k) {
          sums[k] += from[k];
          *values++ =
              is_highest(k) ? from[k] : from[k] / static_cast<float>(1U << shift_of<Bits>(k));
        }
      }
      row.segments[s] = {1, 0};
      TWITE_UNROLL
      for (const float sum : sums) row.segments[s].sum += sum;
    }
  }

  TWITE_INLINE static void add(Vec* sums, const uint32_t* words, const float* x, size_t steps) {
    Vec chains[kVectors][kChains];
    TWITE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      TWITE_UNROLL
      for (int c = 0; c < kChains; ++c) chains[v][c] = c == 0 ? sums[v] : zero();
    }
    for (; steps != 0; --steps, x += kNarrowStep, words += kStepWords<Bits>) {
      fetch_ahead<kStepWords<Bits>>(words);
      TWITE_UNROLL
      for (int k = 0; k < kNarrowStep; ++k) {
        const Vec factor = splat(x[k]);
        TWITE_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const Words all = load_as<Words>(words + word_of<Bits>(k) + v * kLanes);
          const Words weights =
              is_highest(k) ? all >> (32 - Bits) : all & ((1U << Bits) - 1) << shift_of<Bits>(k);
          chains[v][k % kChains] = fma(as_floats(weights), factor, chains[v][k % kChains]);
        }
      }
    }
    TWITE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = chains[v][0];
      TWITE_UNROLL
      for (int c = 1; c < kChains; ++c) sums[v] = sums[v] + chains[v][c];
    }
  }
};

}  // namespace twite::cpu::TWITE_TIER::narrow
