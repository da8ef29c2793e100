// Pooling and resampling, over runs of channels.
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
