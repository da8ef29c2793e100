// Depthwise convolution. A tile is a few neighbouring pixels of one block of channels, and each
// input that it loads serves every pixel whose window covers it.
#pragma once

#include "backends/cpu/kernels/factors.h"
#include "backends/cpu/kernels/fetch.h"

namespace twite::cpu::TWITE_TIER {

// Gives vector v of an input column to the pixels whose windows cover it.
template <int Step, int Width, int Pixels, int Vectors>
TWITE_INLINE void add_column(Tile<Pixels, Vectors>& tile, const Vec (&w)[Width][Vectors],
                             int column, int v, Vec x) {
  TWITE_UNROLL
  for (int i = 0; i < Pixels; ++i) {
    const int p = kTurnsAhead > 0 ? Pixels - 1 - i : i;  // Backwards, a sum's turns lie far apart.
    const int k = column - p * Step;
    if (k >= 0 && k < Width) tile.sums[p][v] = pinned(fma(x, w[k][v], tile.sums[p][v]));
  }
}

// A row of the window. Columns are loaded a turn ahead, and their addresses two at a time before.
template <int Step, int Width, int Pixels, int Vectors, class Columns>
TWITE_INLINE void add_row_ahead(Tile<Pixels, Vectors>& tile, const Vec (&w)[Width][Vectors],
                                const float* const* inputs, size_t channel, Columns columns) {
  constexpr int kColumns = (Pixels - 1) * Step + Width;
  constexpr int kAhead = Width < 5 ? 2 : 1;
  const float* from[kColumns];
  Vec x[kColumns][Vectors];
  TWITE_UNROLL
  for (int column = -kAhead - 2; column < kColumns; ++column) {
    const int next = column + kAhead;
    TWITE_UNROLL
    for (int i = next + 2; i < next + 4; ++i) {
      if (next % 2 == 0 && i < kColumns) from[i] = inputs[i];
    }
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      if (next >= 0 && next < kColumns) x[next][v] = columns.get(from[next] + channel, v);
    }
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      if (column >= 0) add_column<Step>(tile, w, column, v, x[column][v]);
    }
  }
}

template <int Width, int Step, int Pixels, int Vectors, class Columns>
TWITE_INLINE void depthwise_tile(const DepthwiseArgs& args, size_t pixel, size_t channel,
                                 const float* weights, Columns columns) {
  const Finish& finish = args.finish;
  Tile<Pixels, Vectors> tile;
  tile.start_from_bias(finish.bias != nullptr ? finish.bias + channel : nullptr, columns);

  for (size_t row = 0; row != args.rows; ++row, weights += Width * Vectors * kLanes) {
    const float* const* inputs = args.table + row * args.table_stride + pixel * Step;
    Vec w[Width][Vectors];
    TWITE_UNROLL
    for (int k = 0; k < Width; ++k) {
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) w[k][v] = load(weights + (k * Vectors + v) * kLanes);
    }
    if constexpr (kTurnsAhead > 0) {
      add_row_ahead<Step>(tile, w, inputs, channel, columns);
    } else {
      TWITE_UNROLL
      for (int column = 0; column < (Pixels - 1) * Step + Width; ++column) {
        TWITE_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          add_column<Step>(tile, w, column, v, columns.get(inputs[column] + channel, v));
        }
      }
    }
  }
  tile.finish_at(finish, pixel * finish.stride + channel, columns);
}

// For at least `Pixels` pixels and a vector of channels. The last tile along either steps back over
// what is done already.
template <int Width, int Step, int Pixels>
void depthwise_row(const DepthwiseArgs& given) {
  const DepthwiseArgs args = given;  // A copy, which no store can be thought to change.
  constexpr size_t kBlock = size_t{kDepthwiseVectors} * kLanes;
  const size_t taps = args.rows * Width;
  const size_t turns = args.pixels / Pixels * ((args.channels + kBlock - 1) / kBlock);
  Fetcher inputs(args.ahead[0], turns);
  Fetcher outputs(args.ahead[1], turns / 2);  // They may be this row's own, so it hurries.
  for (size_t next = 0; next < args.pixels; next += Pixels) {
    const size_t pixel = lesser(next, args.pixels - Pixels);
    size_t channel = 0;
    if constexpr (kDepthwiseVectors > 1) {
      for (; channel + kBlock <= args.channels; channel += kBlock) {
        inputs.turn();
        outputs.turn<true>();
        depthwise_tile<Width, Step, Pixels, kDepthwiseVectors>(
            args, pixel, channel, args.weights + channel * taps, AllColumns{});
      }
    }
    for (; channel < args.channels; channel += kLanes) {
      inputs.turn();
      outputs.turn<true>();
      depthwise_tile<Width, Step, Pixels, 1>(args, pixel, lesser(channel, args.channels - kLanes),
                                             args.weights + channel * taps, AllColumns{});
    }
  }
}

// For fewer channels than a vector has.
template <int Width, int Step>
void depthwise_narrow(const DepthwiseArgs& args) {
  const ShortLastVector<1> cut{static_cast<int>(args.channels)};
  for (size_t pixel = 0; pixel != args.pixels; ++pixel) {
    depthwise_tile<Width, Step, 1, 1>(args, pixel, 0, args.weights, cut);
  }
}

// Chooses the tile that wastes least of the row.
template <int Width, int Step>
void depthwise(const DepthwiseArgs& args) {
  constexpr size_t kTall = kDepthwisePixels;
  constexpr size_t kNext = kTall - 1;
  constexpr size_t kShort = kTall / 2;
  const size_t pixels = args.pixels;
  const auto cost = [&](size_t tile) {
    return pixels < tile ? SIZE_MAX : (pixels + tile - 1) / tile * (tile + 2);
  };
  if (args.channels < kLanes) {
    depthwise_narrow<Width, Step>(args);
  } else if (pixels < kShort) {
    depthwise_row<Width, Step, 1>(args);
  } else if (cost(kShort) < cost(kNext) && cost(kShort) < cost(kTall)) {
    depthwise_row<Width, Step, kShort>(args);
  } else if (cost(kNext) < cost(kTall)) {
    depthwise_row<Width, Step, kNext>(args);
  } else {
    depthwise_row<Width, Step, kTall>(args);
  }
}

}  // namespace twite::cpu::TWITE_TIER
