// From inputs and weights to their terms, and from the terms' products to results.
#pragma once

#include "backends/cpu/int8_product/vector_x86.h"
#include "backends/cpu/int8_product/winograd/kernels.h"

namespace twite::cpu::int8_product::TWITE_TIER {

inline constexpr size_t kChunk = size_t{2} * kLanes;
inline constexpr size_t kSlab = size_t{2} * kLanes;
inline constexpr size_t kSlabBytes = 2 * kVectorBytes;
inline constexpr size_t kChunkWeightBytes = kLanes * kSlabBytes;  // Of one term.

inline constexpr uint16_t kMiddleTerm = 6 * 128;

using SignedShorts = int16_t __attribute__((vector_size(kVectorBytes)));

// The first of two passes stays a loop, and shared values are pinned. Otherwise GCC regroups the
// additions of both passes, and spills most of them.
#define TWITE_KEEP_LOOP _Pragma("GCC unroll 1")

template <class Vector>
TWITE_INLINE Vector pinned(Vector x) {
  pin(x);
  return x;
}

// ---- Inputs

// Calls put(point, term) for each term of get(0) to get(5). With `Centers` they are first moved
// down by 128, of which only the term at 1 keeps a trace.
template <bool Centers, class Get, class Put>
TWITE_INLINE void spread_inputs(const Get& get, const Put& put) {
  const Shorts x[] = {get(0), pinned(get(1)), pinned(get(2)), pinned(get(3)), pinned(get(4))};
  const Shorts even_one = pinned(x[4] - x[2] * 4);
  const Shorts odd_one = pinned(x[3] - x[1] * 4);
  const Shorts even_two = pinned(x[4] - x[2]);
  const Shorts odd = pinned(x[3] - x[1]);
  const Shorts odd_two = pinned(odd * 2);
  put(0, (x[0] - x[2]) * 4 + even_two);
  put(1, get(5) - x[3] - odd * 4);
  put(2, Centers ? even_one + odd_one + kMiddleTerm : even_one + odd_one);
  put(3, even_one - odd_one);
  put(4, even_two + odd_two);
  put(5, even_two - odd_two);
}

// Puts a chunk's inputs in the order of weight_pair().
template <int Group>
TWITE_INLINE Shorts in_pairs(Shorts x) {
  if constexpr (Group == 2) {
    return x;
  } else {
    constexpr int kEvenFirst = 0xD8;
    const Register low = TWITE_MM(shufflelo_epi16)(as<Register>(x), kEvenFirst);
    return as<Shorts>(TWITE_MM(shufflehi_epi16)(low, kEvenFirst));
  }
}

template <int Group, int Axes>
void input_terms(const InputTermsArgs& args) {
  const auto flip = as<Shorts>(splat(args.flip * 0x00010001U));
  const size_t inputs = args.inputs;
  const size_t stride = args.term_stride;
  const size_t* place = args.places;
  for (size_t next = 0; next < inputs; next += kChunk, ++place) {
    const size_t at = next + kChunk <= inputs ? next : inputs - kChunk;
    const auto pixel = [&](size_t i) TWITE_INLINE_LAMBDA {
      return in_pairs<Group>(load_widened(args.pixels[i] + at) ^ flip);
    };
    std::byte* to = args.to + *place;
    const auto put = [&](size_t /*point*/, Shorts term) TWITE_INLINE_LAMBDA {
      store(to, term);
      to += stride;
    };
    if constexpr (Axes == 1) {
      spread_inputs<true>(pixel, put);
    } else {
      Shorts rows[kPoints][kPoints];
      TWITE_KEEP_LOOP
      for (size_t x = 0; x < kPoints; ++x) {
        spread_inputs<true>([&](size_t y) TWITE_INLINE_LAMBDA { return pixel(y * kPoints + x); },
                            [&](size_t y, Shorts term) TWITE_INLINE_LAMBDA { rows[y][x] = term; });
      }
      for (const auto& row : rows) {
        spread_inputs<false>([&](size_t x) TWITE_INLINE_LAMBDA { return row[x]; }, put);
      }
    }
  }
}

// ---- Weights

// Of a group of a panel's inputs, the weights of one pair, for a vector of columns. The pairs of
// four are the even ones and the odd ones.
template <int Group, int Pair>
TWITE_INLINE Shorts weight_pair(const int8_t* from) {
  if constexpr (Group == 2) {
    return load_widened(from);
  } else {
    const auto bytes = load<Shorts>(from);
    return as<Shorts>(as<SignedShorts>(Pair == 0 ? bytes << 8 : bytes) >> 8);
  }
}

struct TwoTerms {
  Shorts first;
  Shorts second;
};

// The terms at the points 2 * Index and 2 * Index + 1. The first two hold a factor of the results.
template <int Index, int Taps>
TWITE_INLINE TwoTerms spread_weights(const Shorts (&w)[Taps]) {
  if constexpr (Index == 0) {
    Shorts six = Shorts{} + 6;
    __asm__("" : "+v"(six));  // Or each multiplication becomes three instructions.
    return {w[0] * six, w[Taps - 1] * six};
  } else {
    const Shorts even = w[0] + w[2] * (Index * Index);
    const Shorts odd = (Taps == 4 ? w[1] + w[Taps - 1] * (Index * Index) : w[1]) * Index;
    return {even + odd, even - odd};
  }
}

template <int Group, int Axes, int Taps, int Band>
void weight_terms(const WeightTermsArgs& given) {
  const WeightTermsArgs args = given;  // A store could change the original.
  constexpr size_t kBandTerms = Axes * kPoints;
  for (size_t term = 0; term < kBandTerms && args.repeated > 0; ++term) {
    __builtin_memset(args.to + term * kChunkWeightBytes, 0, args.repeated / 2 * kSlabBytes);
  }
  const auto put_row = [](const Shorts(&row)[Taps], std::byte* to) TWITE_INLINE_LAMBDA {
    for_each_index<3>([&](auto index) TWITE_INLINE_LAMBDA {
      constexpr size_t kIndex = decltype(index)::kValue;
      const TwoTerms terms = spread_weights<kIndex>(row);
      store(to + 2 * kIndex * kChunkWeightBytes, terms.first);
      store(to + (2 * kIndex + 1) * kChunkWeightBytes, terms.second);
    });
  };
  for (size_t v = 0; v < 2; ++v) {
    const size_t column = v < args.vectors ? v * kLanes : 0;
    const Shorts zero = weight_pair<Group, 0>(args.zeros + column * Group);
    for (size_t k = args.repeated; k < kChunk; k += Group) {
      for_each_index<Group / 2>([&](auto pair) TWITE_INLINE_LAMBDA {
        constexpr int kPair = decltype(pair)::kValue;
        const auto tap = [&](size_t i) TWITE_INLINE_LAMBDA {
          return weight_pair<Group, kPair>(args.taps[i] + k * args.width + column * Group) - zero;
        };
        Shorts rows[2][Taps];
        TWITE_UNROLL
        for (size_t x = 0; x < Taps; ++x) {
          if constexpr (Axes == 2) {
            const Shorts down[] = {tap(x), tap(Taps + x), tap(2 * Taps + x)};
            const TwoTerms terms = spread_weights<Band>(down);
            rows[0][x] = terms.first;
            rows[1][x] = terms.second;
          } else {
            rows[0][x] = tap(x);
          }
        }
        std::byte* const to = args.to + (k / 2 + kPair) * kSlabBytes + v * kVectorBytes;
        put_row(rows[0], to);
        if constexpr (Axes == 2) put_row(rows[1], to + kPoints * kChunkWeightBytes);
      });
    }
  }
}

template <int Group>
uint32_t heaviest(const int8_t* weights, const int8_t* zeros, size_t width, size_t depth) {
  uint32_t most = 0;
  for (size_t column = 0; column < width; column += kLanes) {
    const Shorts zero = weight_pair<Group, 0>(zeros + column * Group);
    Sums sums{};
    for (size_t k = 0; k < depth; k += Group) {
      for_each_index<Group / 2>([&](auto pair) TWITE_INLINE_LAMBDA {
        const int8_t* const from = weights + k * width + column * Group;
        const auto w = as<SignedShorts>(weight_pair<Group, decltype(pair)::kValue>(from) - zero);
        sums += as<Sums>(TWITE_MM(madd_epi16)(as<Register>(w), as<Register>(w >> 15 | 1)));
      });
    }
    for (int i = 0; i < kLanes; ++i) most = sums[i] > most ? sums[i] : most;
  }
  return most;
}

// ---- Results

// Result i of gather_results() is 3 times too large, and shifted up by this much.
constexpr int result_shift(size_t i) { return i < 2 ? 3 - static_cast<int>(i) : 1; }

// Calls put(i, result) for each result of the products get(0) to get(5).
template <size_t Results, class Get, class Put>
TWITE_INLINE void gather_results(const Get& get, const Put& put) {
  const Sums x[] = {pinned(get(2)), pinned(get(3)), pinned(get(4)), pinned(get(5))};
  const Sums even_one = pinned(x[0] + x[1]);
  const Sums odd_one = pinned(x[0] - x[1]);
  const Sums even_two = pinned(x[2] + x[3]);
  const Sums odd_two = pinned(x[2] - x[3]);
  put(0, get(0) + even_two - even_one * 4);
  put(1, odd_two - odd_one * 2);
  if constexpr (Results == 4) {
    put(2, even_two - even_one);
    put(3, odd_two * 2 - odd_one + get(1));
  } else {
    put(2, even_two - even_one + get(1));
  }
}

template <size_t Pixels>
TWITE_INLINE void store_patch(const PatchResultArgs& args) {
  const Floats factors[] = {load<Floats>(args.multipliers),
                            load<Floats>(args.multipliers + kLanes)};
  const Floats offsets[] = {load<Floats>(args.offsets), load<Floats>(args.offsets + kLanes)};
  for (size_t y = 0; y < args.rows; ++y) {
    TWITE_UNROLL
    for (size_t x = 0; x < Pixels; x += 2) {
      if (x >= args.pixels) break;
      const auto steps = [&](size_t i) TWITE_INLINE_LAMBDA {
        const size_t vector = (y * Pixels + x) * 2 + (x + 1 < Pixels ? i : i % 2);
        return round_to_even(to_floats(load<Sums>(args.sums + vector * kLanes)) * factors[i % 2] +
                             offsets[i % 2]);
      };
      const Bytes bytes = narrow(steps(0), steps(1), steps(2), steps(3), args.narrowing);
      uint8_t* const out = args.out + y * args.row_stride + x * args.pixel_stride;
      store_piece<kSlab, 0>(out, bytes, args.mask);
      if (x + 1 < args.pixels) store_piece<kSlab, 1>(out + args.pixel_stride, bytes, args.mask);
    }
  }
}

template <int Axes, int Taps>
void patch_results(const PatchResultArgs& given) {
  const PatchResultArgs args = given;
  constexpr size_t kPixels = kPoints + 1 - Taps;
  constexpr size_t kRows = Axes == 2 ? kPixels : 1;
  Sums inverse = splat(Axes == 2 ? 0x38E38E39 : 0xAAAAAAAB);  // Of 9 or of 3.
  __asm__("" : "+v"(inverse));                                // Or it becomes a row of shifts.
  for (size_t column = 0; column < kSlab; column += kLanes) {
    const auto product = [&](size_t term) TWITE_INLINE_LAMBDA {
      return load<Sums>(args.products + term * kSlab + column);
    };
    Sums rows[kRows][kPoints];
    TWITE_KEEP_LOOP
    for (size_t x = 0; Axes == 2 && x < kPoints; ++x) {
      gather_results<kPixels>(
          [&](size_t y) TWITE_INLINE_LAMBDA { return product(y * kPoints + x); },
          [&](size_t y, Sums sum) TWITE_INLINE_LAMBDA { rows[y % kRows][x] = sum; });
    }
    const uint32_t* start = args.starts + column;
    TWITE_UNROLL
    for (size_t y = 0; y < kRows; ++y) {
      const auto put = [&](size_t x, Sums scaled) TWITE_INLINE_LAMBDA {
        const int shift = result_shift(x) + (Axes == 2 ? result_shift(y) : 0);
        store(args.sums + (y * kPixels + x) * kSlab + column,
              as<Sums>(as<Ints>(scaled * inverse) >> shift) + load<Sums>(start));
        start += args.starts_stride;
      };
      gather_results<kPixels>(
          [&](size_t x) TWITE_INLINE_LAMBDA { return Axes == 2 ? rows[y][x] : product(x); }, put);
    }
  }
  if (args.out != nullptr) store_patch<kPixels>(args);
}

}  // namespace twite::cpu::int8_product::TWITE_TIER
