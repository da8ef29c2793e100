// Winograd's three transforms, on vectors of channels. That of a square goes down its columns, and
// then along its rows.
#pragma once

#include "backends/cpu/kernels/vector.h"
#include "backends/cpu/winograd/kernels.h"

// These loops stay loops, which keeps the code small.
#define TWITE_KEEP_LOOP _Pragma("GCC unroll 1")

namespace twite::cpu::TWITE_TIER {

// Along one axis. `get(i)` gives element i of a line, and `put(i, x)` takes one of its transform.
template <int Taps>
struct WinogradLine {
  static constexpr int kTerms = Taps + kLineResults - 1;
  static constexpr int kResults = kLineResults;
  static constexpr WinogradPoints kAt = kWinogradPoints[Taps / 2 - 1];
  static constexpr int kPairs = kAt.pairs;

  template <class Get, class Put>
  TWITE_INLINE static void inputs_to_terms(const Get& get, const Put& put) {
    Vec inputs[kTerms];
    TWITE_UNROLL
    for (int i = 0; i < kTerms; ++i) inputs[i] = get(i);
    // Every other input from `first` on, against a row of coefficients whose last is 1.
    const auto combine = [&](int first, int row, int last) TWITE_INLINE_LAMBDA {
      Vec sum = inputs[first + 2 * last];
      TWITE_UNROLL
      for (int i = last - 1; i >= 0; --i) {
        sum = fma(inputs[first + 2 * i], splat(kAt.vanishing[row][i]), sum);
      }
      return sum;
    };
    put(0, combine(0, kPairs, kPairs));
    TWITE_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      const Vec even = combine(2, pair, kPairs - 1);
      const Vec odd = combine(1, pair, kPairs - 1);
      put(2 * pair + 1, fma(odd, splat(kAt.points[pair]), even));
      put(2 * pair + 2, fma(odd, splat(-kAt.points[pair]), even));
    }
    put(kTerms - 1, combine(1, kPairs, kPairs));
  }

  template <class Get, class Put>
  TWITE_INLINE static void terms_to_results(const Get& get, const Put& put) {
    Vec results[kResults] = {get(0) * splat(kAt.share_of_zero), {}, {}, get(kTerms - 1)};
    TWITE_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      const Vec plus = get(2 * pair + 1);
      const Vec minus = get(2 * pair + 2);
      const Vec parts[2] = {plus + minus, plus - minus};
      TWITE_UNROLL
      for (int i = 0; i < kResults; ++i) {
        const Vec share = splat(kAt.shares[pair][i]);
        const bool starts = pair == 0 && i != 0 && i != kResults - 1;
        results[i] = starts ? parts[i % 2] * share : fma(parts[i % 2], share, results[i]);
      }
    }
    TWITE_UNROLL
    for (int i = 0; i < kResults; ++i) put(i, results[i]);
  }
};

template <>
struct WinogradLine<1> {
  static constexpr int kTerms = 1;
  static constexpr int kResults = 1;

  template <class Get, class Put>
  TWITE_INLINE static void inputs_to_terms(const Get& get, const Put& put) {
    put(0, get(0));
  }
  template <class Get, class Put>
  TWITE_INLINE static void terms_to_results(const Get& get, const Put& put) {
    put(0, get(0));
  }
};

template <int Taps>
void evaluate_planes(const float* planes, size_t floats, float point, float* plus, float* minus) {
  const Vec at = splat(point);
  const Vec opposite = splat(-point);
  const Vec square = splat(point * point);
  const auto sweep = [&](const auto& put) TWITE_INLINE_LAMBDA {
    _Pragma("GCC unroll 2") for (size_t i = 0; i != floats; i += kLanes) {
      Vec parts[2];  // Of the even and of the odd powers.
      TWITE_UNROLL
      for (int tap = Taps - 1; tap >= 0; --tap) {
        const Vec x = load(planes + tap * floats + i);
        parts[tap % 2] = tap + 2 < Taps ? fma(parts[tap % 2], square, x) : x;
      }
      store(plus + i, fma(parts[1], at, parts[0]));
      put(i, fma(parts[1], opposite, parts[0]));
    }
  };
  if (minus == nullptr) return sweep([](size_t /*i*/, Vec /*x*/) TWITE_INLINE_LAMBDA {});
  sweep([&](size_t i, Vec x) TWITE_INLINE_LAMBDA { store(minus + i, x); });
}

template <int Rows, int Columns>
bool transform_patch(const PatchSource& given) {
  using Down = WinogradLine<Rows>;
  using Along = WinogradLine<Columns>;
  const PatchSource patch = given;  // The stores cannot change a copy.
  Vec probe = zero();
  for_vectors(patch.channels, [&](size_t channel, auto access) TWITE_INLINE_LAMBDA {
    Vec half[Down::kTerms][Along::kTerms];
    const auto column = [&](int x) TWITE_INLINE_LAMBDA {
      Down::inputs_to_terms(
          [&](int y) TWITE_INLINE_LAMBDA {
            return access.get(patch.pixels[y * Along::kTerms + x] + patch.first_channel + channel);
          },
          [&](int y, Vec value) TWITE_INLINE_LAMBDA { half[y][x] = value; });
    };
    if constexpr (Rows == 1) {
      TWITE_UNROLL
      for (int x = 0; x < Along::kTerms; ++x) column(x);
    } else {
      TWITE_KEEP_LOOP
      for (int x = 0; x < Along::kTerms; ++x) column(x);
    }
    float* to = patch.terms + channel / kTermLine * patch.line_stride + channel % kTermLine;
    TWITE_KEEP_LOOP
    for (int y = 0; y < Down::kTerms; ++y) {
      // The first term has the line's even elements in it, and the last has the odd ones.
      Vec ends = zero();
      Along::inputs_to_terms([&](int x) TWITE_INLINE_LAMBDA { return half[y][x]; },
                             [&](int x, Vec value) TWITE_INLINE_LAMBDA {
                               if (x == 0) ends = value;
                               if (x == Along::kTerms - 1) ends = ends + value;
                               store(to, value);
                               to += patch.term_stride;
                             });
      probe = probe + ends;
    }
  });
  // Zero times a finite number has no bit set but its sign.
  const Vec spoiled = abs(probe * zero());
  int32_t lanes[kLanes];
  __builtin_memcpy(lanes, &spoiled, sizeof(lanes));
  int32_t any = 0;
  for (const int32_t lane : lanes) any |= lane;
  return any == 0;
}

template <int Rows, int Columns>
void finish_patches(const PatchResults& given) {
  using Down = WinogradLine<Rows>;
  using Along = WinogradLine<Columns>;
  const PatchResults args = given;
  const Finish& finish = args.finish;
  const Vec low = splat(finish.has_low ? finish.low : -kInfinity);
  const Vec high = splat(finish.has_high ? finish.high : kInfinity);
  for (size_t p = 0; p != args.patches; ++p) {
    const PatchTarget target = args.targets[p];
    for_vectors(args.channels, [&](size_t channel, auto access) TWITE_INLINE_LAMBDA {
      Vec half[Down::kResults][Along::kTerms];
      const auto column = [&](int x) TWITE_INLINE_LAMBDA {
        const float* from = args.sums + x * args.term_stride + p * kTermPanel + channel;
        Down::terms_to_results(
            [&](int y)
                TWITE_INLINE_LAMBDA { return load(from + args.term_stride * Along::kTerms * y); },
            [&](int y, Vec value) TWITE_INLINE_LAMBDA { half[y][x] = value; });
      };
      if constexpr (Rows == 1) {
        TWITE_UNROLL
        for (int x = 0; x < Along::kTerms; ++x) column(x);
      } else {
        TWITE_KEEP_LOOP
        for (int x = 0; x < Along::kTerms; ++x) column(x);
      }
      const Vec bias = finish.bias != nullptr ? access.get(finish.bias + channel) : zero();
      size_t at = target.offset + channel;
      TWITE_KEEP_LOOP
      for (int y = 0; y < (Rows == 1 ? 1 : target.rows); ++y, at += args.row_stride) {
        Along::terms_to_results([&](int x) TWITE_INLINE_LAMBDA { return half[y][x]; },
                                [&](int x, Vec value) TWITE_INLINE_LAMBDA {
                                  if (x >= target.columns) return;
                                  const size_t pixel = at + x * finish.stride;
                                  value = value + bias;
                                  if (finish.residual != nullptr) {
                                    value = value + access.get(finish.residual + pixel);
                                  }
                                  access.put(finish.out + pixel, clamp(value, low, high));
                                });
      }
    });
  }
}

}  // namespace twite::cpu::TWITE_TIER
