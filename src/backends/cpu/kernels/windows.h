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
    // The commonest window is too short for a loop over its taps.
    if (Max && args.taps == 4) {
      const size_t stride = args.table_stride;
      const float* taps[] = {table[0], table[stride], table[2 * stride], table[3 * stride]};
      for_vectors(args.channels, [&](size_t channel, auto access) TWITE_INLINE_LAMBDA {
        const auto x = [&](int tap) TWITE_INLINE_LAMBDA { return access.get(taps[tap] + channel); };
        access.put(out + channel, maximum(maximum(x(0), x(1)), maximum(x(2), x(3))));
      });
      continue;
    }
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

// A window's gradient passes along its taps, and the first that holds the largest takes it.
class FirstLargest {
 public:
  // Every number loses to a NaN. Cut off at 0, it is then below the bar, and otherwise never.
  TWITE_INLINE FirstLargest(Vec largest, Vec gradient)
      : largest_(largest),
        bar_(if_less(at_most(largest, zero()), splat(1), splat(-kInfinity), splat(1))),
        left_(gradient) {}

  TWITE_INLINE Vec share_of(Vec x) {
    const Vec before = left_;
    left_ = if_less(x, largest_, left_, if_less(at_most(x, zero()), bar_, left_, zero()));
    return from_bits(bits(before) ^ bits(left_));
  }

 private:
  Vec largest_;
  Vec bar_;
  Vec left_;
};

// The commonest window, of four pixels that are its own, is held in registers.
TWITE_INLINE void give_to_largest_of_four(const PoolGradientArgs& args, const float* const* taps,
                                          const float* gradient) {
  for_vectors(args.channels, [&](size_t channel, auto access) TWITE_INLINE_LAMBDA {
    Vec x[4];
    TWITE_UNROLL
    for (int t = 0; t < 4; ++t) x[t] = access.get(taps[t] + channel);
    FirstLargest first(maximum(maximum(x[0], x[1]), maximum(x[2], x[3])),
                       access.get(gradient + channel));
    TWITE_UNROLL
    for (int t = 0; t < 4; ++t) {
      access.put(args.out + (taps[t] - args.x) + channel, first.share_of(x[t]));
    }
  });
}

template <bool Max>
void pool_gradient(const PoolGradientArgs& given) {
  const PoolGradientArgs args = given;
  const size_t stride = args.table_stride;
  for (size_t pixel = 0; pixel != args.pixels; ++pixel) {
    const float* const* table = args.table + pixel;
    const float* gradient = args.gradient + pixel * args.channels;
    // Padding lies at the ends of each axis, so a window without any at its corners has none.
    if (Max && args.taps == 4 && !args.accumulate && table[0] && table[3 * stride]) {
      const float* taps[] = {table[0], table[stride], table[2 * stride], table[3 * stride]};
      give_to_largest_of_four(args, taps, gradient);
      continue;
    }
    for_vectors(args.channels, [&](size_t channel, auto access) TWITE_INLINE_LAMBDA {
      const auto for_taps = [&](const auto& body) TWITE_INLINE_LAMBDA {
        for (size_t tap = 0; tap != args.taps; ++tap) {
          if (const float* source = table[tap * stride]) body(source + channel);
        }
      };
      const auto give = [&](const float* x, Vec share) TWITE_INLINE_LAMBDA {
        float* out = args.out + (x - args.x);
        access.put(out, args.accumulate ? access.get(out) + share : share);
      };
      if constexpr (Max) {
        Vec largest = splat(-kInfinity);
        for_taps([&](const float* x)
                     TWITE_INLINE_LAMBDA { largest = maximum(largest, access.get(x)); });
        FirstLargest first(largest, access.get(gradient + channel));
        for_taps([&](const float* x)
                     TWITE_INLINE_LAMBDA { give(x, first.share_of(access.get(x))); });
      } else {
        const Vec share = access.get(gradient + channel) * splat(args.scale[pixel]);
        for_taps([&](const float* x) TWITE_INLINE_LAMBDA { give(x, share); });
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
