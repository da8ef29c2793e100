// What comes before the tiles and after them, on a block that stays in the cache.
#pragma once

#include "backends/cpu/int8_product/lanes.h"

namespace twite::cpu::int8_product::TWITE_TIER {

inline constexpr int kLineFloats = 16;

template <class Element>
void convert(const ConvertArgs& given) {
  constexpr size_t kEach = kVectorBytes / sizeof(Element);
  constexpr uint32_t kOnes = sizeof(Element) == 1 ? 0x01010101 : 0x00010001;
  const ConvertArgs args = given;  // A store of bytes could change the original.
  const Sums flip = splat(args.flip * kOnes);
  const Sums padding = splat(args.padding * kOnes) ^ flip;

  for (size_t row = 0; row < args.rows; ++row) {
    Element* to = static_cast<Element*>(args.to) + row * args.to_stride;
    for (size_t i = 0; i < args.before; i += kEach) store(to + i, padding);
    to += args.before;
    const uint8_t* const from = args.from + row * args.from_stride;
    const auto move = [&](size_t i) TWITE_INLINE_LAMBDA {
      if constexpr (sizeof(Element) == 1) {
        store(to + i, load<Sums>(from + i) ^ flip);
      } else {
        store(to + i, as<Sums>(load_widened(from + i)) ^ flip);
      }
    };
    if (args.count >= kEach) {
      for (size_t i = 0; i + kEach < args.count; i += kEach) move(i);
      move(args.count - kEach);
    } else {
      size_t i = 0;
      for (; sizeof(Element) == 1 && i + sizeof(uint64_t) <= args.count; i += sizeof(uint64_t)) {
        store(to + i, load<uint64_t>(from + i) ^ (args.flip * 0x0101010101010101U));
      }
      for (; i < args.count; ++i) to[i] = static_cast<Element>(from[i] ^ args.flip);
    }
    to += args.count;
    for (size_t i = 0; i < args.after + Direct::kStep; i += kEach) store(to + i, padding);
  }
}

template <class Way>
void make_terms(const Windows& given, size_t pixels, uint32_t factor, uint32_t* terms) {
  using Element = typename Way::Element;
  constexpr size_t kEach = kVectorBytes / sizeof(Element);
  const Windows windows = given;
  // Of each run, the last vector is cut short by a mask.
  const size_t last = (windows.depth - 1) / kEach * kEach;
  Ints lanes;
  TWITE_UNROLL
  for (int i = 0; i < kLanes; ++i) lanes[i] = i;
  const auto kept = static_cast<int32_t>((windows.depth - last) * sizeof(Element) / 4);
  const auto mask = as<Bytes>(lanes < kept);

  for (size_t first = 0; first < pixels; first += kTermPixels) {
    Sums sums[kTermPixels];
    const Element* rows[kTermPixels];
    TWITE_UNROLL
    for (int p = 0; p < kTermPixels; ++p) {
      sums[p] = Sums{};
      rows[p] = static_cast<const Element*>(windows.elements) + windows.pixels[first + p];
    }
    for (size_t run = 0; run < windows.run_count; ++run) {
      size_t k = windows.runs[run];
      for (const size_t end = k + last; k != end; k += kEach) {
        TWITE_UNROLL
        for (int p = 0; p < kTermPixels; ++p) {
          sums[p] = Way::add_term(sums[p], load<Bytes>(rows[p] + k));
        }
      }
      TWITE_UNROLL
      for (int p = 0; p < kTermPixels; ++p) {
        sums[p] = Way::add_term(sums[p], load<Bytes>(rows[p] + k) & mask);
      }
    }
    store(terms + first, Way::totals(sums) * factor);
  }
}

// What dynamic quantization ends in, for one cache line of each pixel's floats. The next panel's
// lines are fetched meanwhile, since a processor does not foresee them.
template <bool Residual>
void finish_line(const FinishArgs& given, size_t first) {
  constexpr int kVectors = kLineFloats / kLanes;
  const FinishArgs args = given;
  const Floats low = args.ending.low - Floats{};
  const Floats high = args.ending.high - Floats{};
  Sums weight_sums[kVectors];
  Floats multipliers[kVectors];
  Floats offsets[kVectors];
  TWITE_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    weight_sums[v] = load<Sums>(args.weight_sums + first + v * kLanes);
    multipliers[v] = load<Floats>(args.multipliers + first + v * kLanes);
    offsets[v] = load<Floats>(args.offsets + first + v * kLanes);
  }
  const auto fetch_beside = [&](const float* line) TWITE_INLINE_LAMBDA {
    __builtin_prefetch(as<const char*>(as<uintptr_t>(line) + args.columns * sizeof(float)), 0, 2);
  };
  for (size_t p = 0; p < args.pixels; ++p) {
    const size_t place = p * args.out_stride + first;
    float* const out = static_cast<float*>(args.out) + place;
    const Sums x_zero = splat(args.x_zeros[p]);
    const float scale = args.scales[p];
    fetch_beside(out);
    if constexpr (Residual) fetch_beside(args.residual + place);
    TWITE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Sums sum = load<Sums>(args.sums + p * args.sums_stride + first + v * kLanes);
      Floats real =
          to_floats(sum - weight_sums[v] * x_zero) * (multipliers[v] * scale) + offsets[v];
      if constexpr (Residual) real += load<Floats>(args.residual + place + v * kLanes);
      real = real < low ? low : real;
      store(out + v * kLanes, real > high ? high : real);
    }
  }
}

inline void finish(const FinishArgs& given) {
  const FinishArgs args = given;
  size_t first = 0;
  if (args.ending.kind == Ending::Kind::kFloats && args.scales != nullptr &&
      args.x_sums == nullptr) {
    for (; first + kLineFloats <= args.columns; first += kLineFloats) {
      (args.residual != nullptr ? finish_line<true> : finish_line<false>)(given, first);
    }
    if (first == args.columns) return;
  }
  const Floats low = args.ending.low - Floats{};
  const Floats high = args.ending.high - Floats{};
  for (size_t p = 0; p < args.pixels; ++p) {
    const auto finish_vector = [&](size_t c, size_t count) TWITE_INLINE_LAMBDA {
      const size_t place = p * args.out_stride + c;
      Sums sum = load<Sums>(args.sums + p * args.sums_stride + c);
      Floats factor = load<Floats>(args.multipliers + c);
      if (args.scales != nullptr) {
        sum -= load<Sums>(args.weight_sums + c) * args.x_zeros[p];
        factor *= args.scales[p];
      }
      if (args.x_sums != nullptr) sum -= load<Sums>(args.weight_zeros + c) * args.x_sums[p];
      if (args.ending.kind == Ending::Kind::kSums) {
        const Sums copy = sum;
        __builtin_memcpy(static_cast<uint32_t*>(args.out) + place, &copy, count * sizeof(uint32_t));
        return;
      }
      Floats real = to_floats(sum) * factor + load<Floats>(args.offsets + c);
      if (args.residual != nullptr) {
        Floats residual{};
        __builtin_memcpy(&residual, args.residual + place, count * sizeof(float));
        real += residual;
      }
      real = real < low ? low : real;
      real = real > high ? high : real;
      if (args.ending.kind == Ending::Kind::kFloats) {
        const Floats copy = real;
        __builtin_memcpy(static_cast<float*>(args.out) + place, &copy, count * sizeof(float));
      } else {
        const Ints steps = round_to_even(real);
        const Bytes bytes = narrow(steps, steps, steps, steps, args.ending.narrowing);
        __builtin_memcpy(static_cast<uint8_t*>(args.out) + place, &bytes, count);
      }
    };
    size_t c = first;
    for (; c + kLanes <= args.columns; c += kLanes) finish_vector(c, kLanes);
    if (c < args.columns) finish_vector(c, args.columns - c);
  }
}

}  // namespace twite::cpu::int8_product::TWITE_TIER
