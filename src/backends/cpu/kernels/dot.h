// The register tile of matmul and convolution.
#pragma once

#include "backends/cpu/kernels/factors.h"
#include "backends/cpu/kernels/fetch.h"

namespace twite::cpu::TWITE_TIER {

// Adds one tap, and moves `weights` past it. `ahead` moves a quarter as fast, so that the next
// panel arrives from memory over the first four tiles.
template <int Pixels, int Vectors>
TWITE_INLINE void multiply_tap(Tile<Pixels, Vectors>& tile, const float* const* table,
                               size_t offset, size_t depth, const float*& weights,
                               uintptr_t& ahead) {
  constexpr int kWidth = Vectors * kLanes;
  constexpr int kAheadFloats = kFactors * kWidth / 4;
  const float* pixels[Pixels];
  TWITE_UNROLL
  for (int p = 0; p < Pixels; ++p) pixels[p] = table[p];

  size_t k = offset;
  for (const size_t end = offset + depth / kFactors * kFactors; k != end; k += kFactors) {
    TWITE_UNROLL
    for (int line = 0; line < kAheadFloats; line += kLineFloats) {
      // An integer, since it may pass the weights' end, where a prefetch is harmless.
      __builtin_prefetch(__builtin_bit_cast(const float*, ahead + line * sizeof(float)), 0, 2);
    }
    ahead += kAheadFloats * sizeof(float);
    multiply_run<kWidth>(tile, weights, [&](int p) TWITE_INLINE_LAMBDA { return pixels[p] + k; });
    weights += kFactors * kWidth;
  }
  _Pragma("GCC unroll 1") for (; k != offset + depth; ++k, weights += kWidth) {
    Vec w[Vectors];
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) w[v] = load(weights + v * kLanes);
    TWITE_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      const Vec factor = splat(pixels[p][k]);
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) tile.sums[p][v] = fma(w[v], factor, tile.sums[p][v]);
    }
  }
}

// One step of dot_strided: the factors lie at `at` from each pixel.
template <int Pixels, int Vectors>
TWITE_INLINE void multiply_step(Tile<Pixels, Vectors>& tile, const float* const* pixels, size_t at,
                                const float* weights) {
  Vec w[Vectors];
  TWITE_UNROLL
  for (int v = 0; v < Vectors; ++v) w[v] = load(weights + v * kLanes);
  TWITE_UNROLL
  for (int p = 0; p < Pixels; ++p) {
    const Factors factor = load_factor(pixels[p] + at);
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v)
      tile.sums[p][v] = fma_factor<0>(w[v], factor, tile.sums[p][v]);
  }
}

template <int Pixels, int Vectors>
TWITE_INLINE void multiply_steps(Tile<Pixels, Vectors>& tile, const float* const* table,
                                 const DotArgs& args) {
  const float* pixels[Pixels];
  TWITE_UNROLL
  for (int p = 0; p < Pixels; ++p) pixels[p] = table[p] + args.offset;
  const size_t stride = args.weight_stride;
  const size_t* at = args.steps;
  const size_t* const end = at + args.depth;
  const float* weights = args.weights;
  if (args.depth % 2 != 0) {
    multiply_step(tile, pixels, *at++, weights);
    weights += stride;
  }
  for (; at != end; at += 2) {
    multiply_step(tile, pixels, at[0], weights);
    step(weights, stride);
    multiply_step(tile, pixels, at[1], weights);
    step(weights, stride);
  }
}

// Starts fetching a tile's lines, which are needed only when its sums are done.
template <int Pixels, int Vectors, bool Written>
TWITE_INLINE void prefetch_tile(const float* row, size_t stride) {
  TWITE_UNROLL
  for (int p = 0; p < Pixels; ++p) {
    if (p > 0) step(row, stride);
    TWITE_UNROLL
    for (int line = 0; line < Vectors * kLanes; line += kLineFloats) {
      Written ? fetch_to_write(row + line) : __builtin_prefetch(row + line);
    }
  }
}

[[gnu::noinline]] inline void fetch_some(Fetch* fetches) {
  for (Fetch* fetch = fetches; fetch != fetches + kFetches; ++fetch) {
    size_t left = fetch->bytes;
    while (left != 0 && fetch->rows != 0) {
      const size_t count = lesser(left, fetch->length - fetch->done);
      const uintptr_t first = fetch->row + fetch->done;
      for (uintptr_t at = first; at != first + count; at += kLineFloats * sizeof(float)) {
        __builtin_prefetch(__builtin_bit_cast(const float*, at), 0, 2);
      }
      left -= count;
      fetch->done += count;
      if (fetch->done != fetch->length) break;
      fetch->done = 0;
      fetch->row += fetch->stride;
      --fetch->rows;
    }
  }
}

// Finishes a tile whose last vector is cut short, from a copy in memory. All sizes of tile share
// this, which keeps their own code small and straight.
[[gnu::noinline]] inline void finish_short(const DotArgs& args, const float* sums, int pixels,
                                           int vectors, size_t offset) {
  const Finish finish = args.finish;  // A copy, which no store can be thought to change.
  const bool accumulate = args.accumulate;
  const Vec low = splat(finish.has_low ? finish.low : -kInfinity);
  const Vec high = splat(finish.has_high ? finish.high : kInfinity);
  const auto width = static_cast<size_t>(vectors) * kLanes;
  const size_t columns = width - kLanes + static_cast<size_t>(args.last_columns);
  for_vectors(columns, [&](size_t column, auto access) TWITE_INLINE_LAMBDA {
    for (size_t p = 0; p != static_cast<size_t>(pixels); ++p) {
      const size_t at = offset + column + p * finish.stride;
      Vec sum = load(sums + p * width + column);
      if (accumulate) sum = sum + access.get(finish.out + at);
      if (finish.residual != nullptr) sum = sum + access.get(finish.residual + at);
      access.put(finish.out + at, clamp(sum, low, high));
    }
  });
}

// Prepares for a last vector that is cut short, by copying the bias to whole vectors. Where pixels
// lie one after another, such a vector can still be stored whole, since the next pixels overwrite
// what is too much. This gives how many of the call's pixels have enough others after them.
[[gnu::noinline]] inline size_t start_short(const DotArgs& args, size_t pixels, int vectors,
                                            float* bias) {
  const Finish& finish = args.finish;
  const auto spare = static_cast<size_t>(kLanes - args.last_columns);
  const size_t columns = static_cast<size_t>(vectors) * kLanes - spare;
  for_vectors(columns, [&](size_t column, auto access) TWITE_INLINE_LAMBDA {
    store(bias + column, finish.bias != nullptr ? access.get(finish.bias + column) : zero());
  });
  if (args.accumulate || finish.stride != columns) return 0;
  return pixels - lesser(pixels, (spare + columns - 1) / columns);
}

template <int Pixels, int Vectors, bool Strided>
void dot(const DotArgs& args) {
  const Finish& finish = args.finish;
  const float* const* const end = args.table + args.tiles * Pixels;
  const float* const* whole_end = end;
  const float* bias = finish.bias;
  float padded_bias[Vectors * kLanes];
  if (args.last_columns != kLanes) {
    whole_end = args.table + start_short(args, args.tiles * Pixels, Vectors, padded_bias);
    bias = padded_bias;
  }
  [[maybe_unused]] auto ahead = __builtin_bit_cast(uintptr_t, args.ahead);
  size_t offset = 0;

  for (const float* const* first = args.table; first != end; first += Pixels) {
    if (args.fetches != nullptr) fetch_some(args.fetches);
    prefetch_tile<Pixels, Vectors, true>(finish.out + offset, finish.stride);
    if (finish.residual != nullptr) {
      prefetch_tile<Pixels, Vectors, false>(finish.residual + offset, finish.stride);
    }
    Tile<Pixels, Vectors> tile;
    tile.start_from_bias(bias, AllColumns{});

    if constexpr (Strided) {
      multiply_steps(tile, first, args);
    } else {
      const float* weights = args.weights;
      // Once the next panel is in, fetching the present one again costs nothing.
      const bool fetching = ahead < __builtin_bit_cast(uintptr_t, args.ahead_end);
      uintptr_t cursor = fetching ? ahead : __builtin_bit_cast(uintptr_t, weights);
      for (size_t tap = 0; tap != args.taps; ++tap) {
        multiply_tap(tile, first + tap * args.table_stride, args.offset, args.depth, weights,
                     cursor);
      }
      if (fetching) ahead = cursor;
    }

    if (first + Pixels <= whole_end) {
      if (args.accumulate) tile.add(finish.out + offset, finish.stride, AllColumns{});
      tile.finish_at(finish, offset, AllColumns{});
    } else {
      float sums[Pixels * Vectors * kLanes];
      tile.put(sums, size_t{Vectors} * kLanes, AllColumns{});
      finish_short(args, sums, Pixels, Vectors, offset);
    }
    offset += Pixels * finish.stride;
  }
}

// A lone pixel reads each weight once, so memory sets its pace. The panels are the tile's rows
// here: several streams keep more lines on their way than one does, and give the core enough sums.
template <int Vectors>
void dot_vector(const DotArgs& args) {
  constexpr size_t kWidth = size_t{Vectors} * kLanes;
  Finish finish = args.finish;
  finish.stride = kWidth;
  Tile<kVectorPanels, Vectors> tile;
  tile.start_from_bias(nullptr, AllColumns{});
  if (finish.bias != nullptr) tile.add(finish.bias, kWidth, AllColumns{});

  const float* pixel = args.table[0] + args.offset;
  const size_t panel = args.depth * kWidth;
  for (size_t k = 0; k != args.depth; ++k) {
    const Vec factor = splat(pixel[k]);
    TWITE_UNROLL
    for (int p = 0; p < kVectorPanels; ++p) {
      const float* weights = args.weights + p * panel + k * kWidth;
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        tile.sums[p][v] = fma(load(weights + v * kLanes), factor, tile.sums[p][v]);
      }
    }
  }
  if (args.accumulate) tile.add(finish.out, kWidth, AllColumns{});
  tile.finish_at(finish, 0, AllColumns{});
}

}  // namespace twite::cpu::TWITE_TIER
