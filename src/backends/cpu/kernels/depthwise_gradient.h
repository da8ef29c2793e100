// The gradient of a depthwise convolution's weights. A tile holds the gradients of a few
// neighbouring pixels, and each input that it loads meets all of them whose window covers it.
#pragma once

#include "backends/cpu/kernels/fetch.h"
#include "backends/cpu/kernels/tile.h"

namespace twite::cpu::TWITE_TIER {

template <int Width, int Step, int Pixels, class Access>
TWITE_INLINE void correlate_tile(const CorrelateArgs& args, size_t pixel, size_t channel,
                                 float* sums, Access access) {
  Vec gradients[Pixels];
  const float* from = args.gradient + pixel * args.channels + channel;
  TWITE_UNROLL
  for (int p = 0; p < Pixels; ++p) {
    if (p > 0) step(from, args.channels);
    gradients[p] = access.get(from);
  }
  for (size_t row = 0; row != args.rows; ++row, sums += Width * kLanes) {
    const float* const* inputs = args.table + row * args.table_stride + pixel * Step;
    Vec parts[Width];
    TWITE_UNROLL
    for (int column = 0; column < (Pixels - 1) * Step + Width; ++column) {
      const Vec x = access.get(inputs[column] + channel);
      TWITE_UNROLL
      for (int p = 0; p < Pixels; ++p) {
        const int k = column - p * Step;
        if (k < 0 || k >= Width) continue;
        parts[k] = p == 0 ? x * gradients[p] : fma(x, gradients[p], parts[k]);
      }
    }
    TWITE_UNROLL
    for (int k = 0; k < Width; ++k) store(sums + k * kLanes, load(sums + k * kLanes) + parts[k]);
  }
}

// `tiles` tiles from `pixel` on, for at least a vector of channels. Gives the pixel after them.
template <int Width, int Step, int Pixels>
TWITE_INLINE size_t correlate_tiles(const CorrelateArgs& given, size_t pixel, size_t tiles,
                                    Fetcher& inputs, Fetcher& gradients) {
  const CorrelateArgs args = given;  // A copy, which no store can be thought to change.
  const size_t taps = args.rows * Width;
  for (; tiles != 0; --tiles, pixel += Pixels) {
    for (size_t channel = 0; channel < args.channels; channel += kLanes) {
      inputs.turn();
      gradients.turn();
      correlate_tile<Width, Step, Pixels>(args, pixel, lesser(channel, args.channels - kLanes),
                                          args.sums + channel * taps, Whole{});
    }
  }
  return pixel;
}

// No pixel may count twice, so a row is made up of tiles of several lengths.
template <int Width, int Step>
void correlate(const CorrelateArgs& args) {
  const size_t pixels = args.pixels;
  if (args.channels < kLanes) {
    for (size_t pixel = 0; pixel != pixels; ++pixel) {
      correlate_tile<Width, Step, 1>(args, pixel, 0, args.sums,
                                     Part{static_cast<int>(args.channels)});
    }
    return;
  }
  constexpr size_t kTall = kDepthwisePixels;
  constexpr size_t kNext = kTall - 1;
  constexpr size_t kShort = kTall / 2;
  // Each tall tile in place of a shorter one takes up one pixel of the remainder.
  const size_t tiles = pixels / kNext;
  const size_t tall = lesser(tiles, pixels % kNext);
  const size_t turns = tiles * (args.channels / kLanes);
  Fetcher inputs(args.ahead[0], turns);
  Fetcher gradients(args.ahead[1], turns);
  size_t done = correlate_tiles<Width, Step, kTall>(args, 0, tall, inputs, gradients);
  done = correlate_tiles<Width, Step, kNext>(args, done, tiles - tall, inputs, gradients);
  done =
      correlate_tiles<Width, Step, kShort>(args, done, (pixels - done) / kShort, inputs, gradients);
  correlate_tiles<Width, Step, 1>(args, done, pixels - done, inputs, gradients);
}

}  // namespace twite::cpu::TWITE_TIER
