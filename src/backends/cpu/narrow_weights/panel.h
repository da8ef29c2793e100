// Reading a packed panel: unpacking it to floats, and the walk that multiplies one row by it.
#pragma once

#include "backends/cpu/kernels/vector.h"
#include "backends/cpu/narrow_weights/kernels.h"

namespace twite::cpu::TWITE_TIER::narrow {

inline constexpr int kVectors = kDotPixels[3] > 0 ? 4 : 2;
inline constexpr size_t kWidth = size_t{kVectors} * kLanes;
template <int Bits>
inline constexpr size_t kStepWords = kWidth * Bits / 4;

using Words = uint32_t __attribute__((vector_size(sizeof(Vec))));

template <class T>
TWITE_INLINE T load_as(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof(value));
  return value;
}

// For words below 2^31.
TWITE_INLINE Vec as_floats(Words words) { return to_float(__builtin_bit_cast(Ints, words)); }

// Where weight k of a step lies: the word's place, and the bit within it.
template <int Bits>
TWITE_INLINE constexpr size_t word_of(int k) {
  return Bits == 8 && k >= 4 ? kWidth : 0;
}
template <int Bits>
TWITE_INLINE constexpr int shift_of(int k) {
  return k % 4 * 8 + (Bits == 4 ? k / 4 * 4 : 0);
}

TWITE_INLINE Vec scales_of(const uint32_t* segment, size_t vector) {
  return __builtin_bit_cast(Vec, load_as<Words>(segment + vector * kLanes));
}
TWITE_INLINE Vec zeros_of(const uint32_t* segment, size_t vector) {
  return as_floats(load_as<Words>(segment + kWidth) >> static_cast<uint32_t>(8 * vector) & 0xFF);
}
TWITE_INLINE size_t header_words(const NarrowSegments& segments) {
  return kWidth + (segments.has_zeros ? kLanes : 0);
}

// A segment of x as whole steps: where it lies, or else a copy in `room` with zeros after it.
TWITE_INLINE const float* padded_segment(const NarrowSegments& segments, size_t segment,
                                         const float* x, float* room) {
  const size_t padded = segments.steps * kNarrowStep;
  const size_t length = segments.starts[segment + 1] - segments.starts[segment];
  if (length == padded) return x + segments.starts[segment];
  __builtin_memcpy(room, x + segments.starts[segment], length * sizeof(float));
  __builtin_memset(room + length, 0, (padded - length) * sizeof(float));
  return room;
}

// A lone row reads each weight once, from memory, and has too much to do in between for the
// processor to run ahead by itself. The address is an integer, since it may pass the weights' end.
template <size_t Count>
TWITE_INLINE void fetch_ahead(const uint32_t* words) {
  constexpr uintptr_t kBytesAhead = 2048;
  const uintptr_t first = __builtin_bit_cast(uintptr_t, words) + kBytesAhead;
  TWITE_UNROLL
  for (size_t i = 0; i < Count; i += kLineFloats) {
    __builtin_prefetch(__builtin_bit_cast(const uint32_t*, first + i * sizeof(uint32_t)));
  }
}

template <int Bits>
void unpack(const NarrowSegments& segments, const uint32_t* words, size_t vectors, float* to) {
  const size_t width = vectors * kLanes;
  const size_t steps = segments.steps;
  for (size_t s = 0; s != segments.count; ++s) {
    const uint32_t* first = words + header_words(segments);
    for (size_t v = 0; v != vectors; ++v) {
      const Vec scale = scales_of(words, v);
      const Vec zero_point =
          segments.has_zeros ? zeros_of(words, v) : splat(static_cast<float>(segments.zero));
      const uint32_t* from = first + v * kLanes;
      float* row = to + v * kLanes;
      for (size_t i = 0; i != steps; ++i, from += kStepWords<Bits>) {
        const Words halves[] = {load_as<Words>(from), load_as<Words>(from + word_of<Bits>(4))};
        TWITE_UNROLL
        for (int k = 0; k < kNarrowStep; ++k, row += width) {
          const Words weights = halves[k / 4] >> shift_of<Bits>(k) & ((1U << Bits) - 1);
          store(row, (as_floats(weights) - zero_point) * scale);
        }
      }
    }
    words = first + steps * kStepWords<Bits>;
    to += (segments.starts[s + 1] - segments.starts[s]) * width;
  }
}

// The scale and the zero point stay out of a segment's sums:
//   sum of x * (weight - zero) * scale = (sum of x * weight - zero * sum of x) * scale
// Method::add(sums, words, values, steps) adds up x * weight, less
// Method::kOffset from each weight.
template <class Method>
void multiply_row(const NarrowSegments& segments, const NarrowRow& row, const uint32_t* words,
                  size_t columns, const Finish& finish) {
  const size_t steps = segments.steps;
  const Vec shared_zero = splat(static_cast<float>(Method::kOffset - segments.zero));
  Vec totals[kVectors];
  TWITE_UNROLL
  for (Vec& total : totals) total = zero();

  const float* values = row.values;
  const NarrowRow::Segment* const end = row.segments + segments.count;
  for (const NarrowRow::Segment* segment = row.segments; segment != end; ++segment) {
    fetch_ahead<kWidth + kLanes>(words);
    Vec sums[kVectors];
    if (segments.has_zeros) {
      TWITE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[v] = (splat(Method::kOffset) - zeros_of(words, v)) * splat(segment->sum);
      }
    } else {
      TWITE_UNROLL
      for (Vec& sum : sums) sum = shared_zero * splat(segment->sum);
    }
    const uint32_t* first = words + header_words(segments);
    Method::add(sums, first, values, steps);
    values += steps * kNarrowStep;
    TWITE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      totals[v] = fma(sums[v] * splat(segment->unit), scales_of(words, v), totals[v]);
    }
    words = first + steps * kStepWords<Method::kBits>;
  }

  float results[kWidth];
  TWITE_UNROLL
  for (int v = 0; v < kVectors; ++v) store(results + v * kLanes, totals[v]);
  for_vectors(columns, [&](size_t column, auto access) TWITE_INLINE_LAMBDA {
    Vec y = load(results + column);
    if (finish.bias != nullptr) y = y + access.get(finish.bias + column);
    if (finish.residual != nullptr) y = y + access.get(finish.residual + column);
    if (finish.has_low) y = at_least(y, splat(finish.low));
    if (finish.has_high) y = at_most(y, splat(finish.high));
    access.put(finish.out + column, y);
  });
}

template <class Method>
inline constexpr NarrowRowKernel kRow{Method::prepare, multiply_row<Method>, Method::kMostRows};

template <class ForNibbles, class ForBytes>
inline constexpr NarrowKernels kTable{
    kVectors, {unpack<4>, unpack<8>}, {kRow<ForNibbles>, kRow<ForBytes>}};

}  // namespace twite::cpu::TWITE_TIER::narrow
