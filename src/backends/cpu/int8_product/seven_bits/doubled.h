// Two steps added up in 16 bits, whatever the weights. A lane then has four products, which fit
// while their elements add up to less than 512. After a ReLU nearly all do. The others wrap around,
// so they are found once for a block, and what they will lose is added to their pixels' starts.
#pragma once

#include "backends/cpu/int8_product/seven_bits/ways.h"

namespace twite::cpu::int8_product::TWITE_TIER {

struct Doubled : Direct {
  static constexpr size_t kLongStep = kDoubledDepth;
  static constexpr bool kMended = true;

  template <size_t Depth, int Rows, int Vectors>
  TWITE_INLINE static void step(Sums (&sums)[Rows][Vectors], const Element* const (&rows)[Rows],
                                size_t k, const Weight* weights, const Zero (&zeros)[Vectors]) {
    if constexpr (Depth == kStep) {
      Direct::step<Depth>(sums, rows, k, weights, zeros);
    } else {
      Register w[2 * Vectors];
      TWITE_UNROLL
      for (int i = 0; i < 2 * Vectors; ++i) {
        w[i] = load<Register>(weights + i * kVectorBytes);
        pin(w[i]);
      }
      TWITE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        Shorts parts[Vectors];
        const Register first = broadcast(rows[r] + k);
        TWITE_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          parts[v] = multiply_bytes(first, w[v]);
          pin(parts[v]);
        }
        const Register second = broadcast(rows[r] + k + kStep);
        TWITE_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          sums[r][v] += add_neighbours(parts[v] + multiply_bytes(second, w[Vectors + v]));
          pin(sums[r][v]);
        }
      }
    }
  }
};

// A bit at 8 i for each eight elements i that could overflow a lane.
TWITE_INLINE uint32_t overflowing(Register elements) {
  constexpr int16_t kMostTotal = INT16_MAX / kLargestWeight;
  const auto pairs = as<Register>(multiply_bytes(elements, _mm256_set1_epi8(1)));
  const Register totals = _mm256_add_epi16(pairs, _mm256_srli_epi64(pairs, 32));
  const auto bits = static_cast<uint32_t>(
      _mm256_movemask_epi8(_mm256_cmpgt_epi16(totals, _mm256_set1_epi16(kMostTotal))));
  return (bits | bits >> 2) & 0x01010101U;
}

inline bool find_overflows(const Windows& given, size_t pixels, size_t rarity,
                           Overflows& overflows) {
  const Windows windows = given;
  const size_t depth = windows.depth / kDoubledDepth * kDoubledDepth;
  const size_t steps = windows.run_count * (depth / kDoubledDepth);  // Of a pixel.
  Overflow* const list = overflows.list;
  size_t count = 0;
  uint32_t last_slot = 0;
  for (size_t p = 0; p < pixels; ++p) {
    uint32_t slot = 0;
    for (size_t run = 0; run < windows.run_count; ++run) {
      const uint8_t* const x =
          static_cast<const uint8_t*>(windows.elements) + windows.pixels[p] + windows.runs[run];
      const auto note = [&](size_t k, uint32_t bits) TWITE_INLINE_LAMBDA {
        for (; bits != 0; bits &= bits - 1) {
          const size_t at = k + static_cast<size_t>(__builtin_ctz(bits));
          if (slot == 0) last_slot += kDoubledColumns;
          list[count++] = {load<uint64_t>(x + at), run * windows.depth + at, slot, last_slot};
          slot = last_slot;
        }
      };
      size_t k = 0;
      for (; k + kVectorBytes <= depth; k += kVectorBytes) {
        note(k, overflowing(load<Register>(x + k)));
      }
      for (; k < depth; k += kDoubledDepth) note(k, overflowing(Register{load<int64_t>(x + k)}));
    }
    overflows.slots[p] = slot;
    // The first pixels may borrow from those to come, but a hopeless block is left early.
    if (count * rarity > (p + 1 + (pixels - 1 - p) / 8) * steps) return false;
  }
  overflows.count = count;
  return true;
}

template <size_t Vectors>
void mend_panel(const Overflows& overflows, const int8_t* weights, const uint32_t* starts) {
  uint32_t* const mended = overflows.starts;
  __builtin_memcpy(mended, starts, Vectors * kVectorBytes);
  const Overflow* const end = overflows.list + overflows.count;
  for (const Overflow* at = overflows.list; at != end; ++at) {
    const int8_t* const w = weights + at->depth * Vectors * kLanes;
    const auto* const x = static_cast<const uint8_t*>(static_cast<const void*>(&at->elements));
    const uint32_t* const from = mended + at->from;
    uint32_t* const to = mended + at->to;
    const Register elements[] = {broadcast(x), broadcast(x + Direct::kStep)};
    TWITE_UNROLL
    for (size_t v = 0; v < Vectors; ++v) {
      const Shorts a = multiply_bytes(elements[0], load<Register>(w + v * kVectorBytes));
      const Shorts b =
          multiply_bytes(elements[1], load<Register>(w + (Vectors + v) * kVectorBytes));
      store(to + v * kLanes, load<Sums>(from + v * kLanes) +
                                 (add_neighbours(a) + add_neighbours(b) - add_neighbours(a + b)));
    }
  }
}

inline void mend(const Overflows& overflows, const int8_t* weights, size_t vectors,
                 const uint32_t* starts) {
  (vectors == 1 ? mend_panel<1> : mend_panel<2>)(overflows, weights, starts);
}

}  // namespace twite::cpu::int8_product::TWITE_TIER
