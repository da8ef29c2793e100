// Pooling, its gradient and resampling, over runs of channels.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace twite::cpu::TWITE_TIER {

template <bool Max>
void pool(const PoolArgs& given) {
  const PoolArgs args = given;
  for (size_t pixel = 0; pixel != args.pixels; ++pixel) {
    const float* const* table = args.table + pixel;
    float* out = args.out + pixel * args.channels;
    for_groups(args.channels, [&](size_t channel, auto access, auto vectors) TWITE_INLINE_LAMBDA {
      constexpr int kVectors = decltype(vectors)::kValue;
      Vec total[kVectors];
      TWITE_UNROLL
      for (int v = 0; v < kVectors; ++v) total[v] = access.get(table[0] + channel + v * kLanes);
      for (size_t tap = 1; tap != args.taps; ++tap) {
        const float* in = table[tap * args.table_stride] + channel;
        TWITE_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const Vec x = access.get(in + v * kLanes);
          total[v] = Max ? maximum(total[v], x) : total[v] + x;
        }
      }
      TWITE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        access.put(out + channel + v * kLanes,
                   Max ? total[v] : total[v] * splat(args.scale[pixel]));
      }
    });
  }
}

// What is left of the gradient passes along the taps, and the first that holds the largest takes
// it.
template <class Give, class Access>
TWITE_INLINE void give_to_largest(const float* const* table, size_t stride, size_t taps,
                                  size_t channel, Access access, Vec left, const Give& give) {
  Vec largest = splat(-kInfinity);
  for (size_t tap = 0; tap != taps; ++tap) {
    const float* pixel = table[tap * stride];
    if (pixel != nullptr) largest = maximum(largest, access.get(pixel + channel));
  }
  // Every number loses to a NaN. Cut off at 0, it is then below this bar, and otherwise never.
  const Vec bar = if_less(at_most(largest, zero()), splat(1), splat(-kInfinity), splat(1));
  for (size_t tap = 0; tap != taps; ++tap) {
    const float* pixel = table[tap * stride];
    if (pixel == nullptr) continue;
    const Vec x = access.get(pixel + channel);
    const Vec passed = if_less(x, largest, left, if_less(at_most(x, zero()), bar, left, zero()));
    give(pixel, from_bits(bits(left) ^ bits(passed)));
    left = passed;
  }
}

template <bool Max>
void pool_gradient(const PoolGradientArgs& given) {
  const PoolGradientArgs args = given;
  for (size_t pixel = 0; pixel != args.pixels; ++pixel) {
    const float* const* table = args.table + pixel;
    for_vectors(args.channels, [&](size_t channel, auto access) TWITE_INLINE_LAMBDA {
      const Vec gradient = access.get(args.gradient + pixel * args.channels + channel);
      const auto give = [&](const float* source, Vec share) TWITE_INLINE_LAMBDA {
        float* out = args.out + (source - args.x) + channel;
        access.put(out, args.accumulate ? access.get(out) + share : share);
      };
      if constexpr (Max) {
        give_to_largest(table, args.table_stride, args.taps, channel, access, gradient, give);
      } else {
        const Vec share = gradient * splat(args.scale[pixel]);
        for (size_t tap = 0; tap != args.taps; ++tap) {
          if (const float* source = table[tap * args.table_stride]) give(source, share);
        }
      }
    });
  }
}

inline void add_rows(const float* from, size_t from_stride, float* to, size_t to_stride,
                     size_t rows, size_t columns) {
  for_vectors(columns, [&](size_t column, auto access) TWITE_INLINE_LAMBDA {
    for (size_t row = 0; row != rows; ++row) {
      float* sum = to + row * to_stride + column;
      access.put(sum, access.get(sum) + access.get(from + row * from_stride + column));
    }
  });
}

inline void resample(const ResampleArgs& given) {
  const ResampleArgs args = given;
  for (size_t output = 0; output != args.outputs; ++output) {
    const int64_t* index = args.index + output * args.taps;
    const float* weight = args.weight + output * args.taps;
    float* out = args.out + output * args.columns;
    for_groups(args.columns, [&](size_t column, auto access, auto vectors) TWITE_INLINE_LAMBDA {
      constexpr int kVectors = decltype(vectors)::kValue;
      const auto row = [&](size_t tap) TWITE_INLINE_LAMBDA {
        return args.in + static_cast<size_t>(index[tap]) * args.columns + column;
      };
      Vec total[kVectors];
      TWITE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        total[v] = access.get(row(0) + v * kLanes) * splat(weight[0]);
      }
      for (size_t tap = 1; tap != args.taps; ++tap) {
        TWITE_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          total[v] = fma(access.get(row(tap) + v * kLanes), splat(weight[tap]), total[v]);
        }
      }
      TWITE_UNROLL
      for (int v = 0; v < kVectors; ++v) access.put(out + column + v * kLanes, total[v]);
    });
  }
}

}  // namespace twite::cpu::TWITE_TIER
