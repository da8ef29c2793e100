// The register tile: Rows pixels by Vectors of columns, from the first product to the stored byte.
#pragma once

#include "backends/cpu/int8_product/lanes.h"

namespace twite::cpu::int8_product::TWITE_TIER {

// How far ahead a lone row fetches its weights, on the cores whose own fetching falls short.
inline constexpr uintptr_t kStreamBytes = 2048;

// Four vectors make one of bytes, so a narrow tile does several rows at once.
template <int Rows, int Held, int Vectors>
TWITE_INLINE void store_bytes(const Sums (&sums)[Held][Vectors], const TileArgs& args,
                              uint8_t* out) {
  constexpr int kSpan = Vectors == 3 ? 4 : Vectors;
  constexpr int kTogether = 4 / kSpan;
  constexpr int kRowBytes = kSpan * kLanes;
  Floats reals[Rows][Vectors];
  TWITE_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const auto factor = load<Floats>(args.multipliers + v * kLanes);
    TWITE_UNROLL
    for (int r = 0; r < Rows; ++r) reals[r][v] = to_floats(sums[r][v]) * factor;
  }
  if (args.offsets != nullptr) [[unlikely]] {
    TWITE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      reals[i / Vectors][i % Vectors] += load<Floats>(args.offsets + i % Vectors * kLanes);
    }
  }
  const Narrowing narrowing = args.narrowing;
  const size_t stride = args.out_stride;
  const uint64_t mask = args.mask;

  TWITE_UNROLL
  for (int first = 0; first < Rows; first += kTogether) {
    const auto steps = [&](int i) TWITE_INLINE_LAMBDA {
      const int r = first + i / kSpan < Rows ? first + i / kSpan : first;
      const int v = i % kSpan < Vectors ? i % kSpan : 0;
      return round_to_even(reals[r][v]);
    };
    const Bytes bytes = narrow(steps(0), steps(1), steps(2), steps(3), narrowing);
    const bool may_be_dense = kLanes > 4 && kTogether > 1 && first + kTogether <= Rows;
    if (may_be_dense && stride == kRowBytes &&
        (!kMasks || mask == ~uint64_t{0} >> (64 - kRowBytes))) {
      store(out, bytes);
      out += kVectorBytes;
      continue;
    }
    for_each_index<kTogether>([&](auto piece) TWITE_INLINE_LAMBDA {
      constexpr int kPiece = decltype(piece)::kValue;
      if (first + kPiece >= Rows) return;
      store_piece<kRowBytes, kPiece>(out, bytes, mask);
      out += stride;
    });
  }
}

// Keeps the optimizer from deriving several more counters from these.
template <class Weight>
TWITE_INLINE void hide(size_t& k, const Weight*& weights) {
  __asm__("" : "+r"(k), "+r"(weights));
}

template <class Way, int Rows, int Vectors>
TWITE_INLINE void accumulate(Sums (&sums)[Rows][Vectors],
                             const typename Way::Element* const (&rows)[Rows], const TileArgs& args,
                             uintptr_t& ahead) {
  typename Way::Zero zeros[Vectors];
  TWITE_UNROLL
  for (int v = 0; v < Vectors; ++v) zeros[v] = Way::load_zero(args.zeros, v);
  const auto* weights = static_cast<const typename Way::Weight*>(args.weights);

  Way::exchange(sums);
  for (size_t run = 0; run < args.windows.run_count; ++run) {
    size_t k = args.windows.runs[run];
    const size_t end = k + args.windows.depth;
    const auto step = [&](auto depth) TWITE_INLINE_LAMBDA {
      constexpr size_t kDepth = decltype(depth)::kValue;
      Way::template step<kDepth>(sums, rows, k, weights, zeros);
      weights += kDepth * Vectors * kLanes;
      k += kDepth;
      // A low tile is bound by loads, and streams fast enough for the processor to see it.
      if constexpr (Rows > 2 && Vectors > 1 && kDepth == Way::kLongStep) {
        __builtin_prefetch(as<const char*>(ahead), 0, 2);
        ahead += args.ahead_step;
      } else if constexpr (Rows == 1 && kLanes == 8) {
        __builtin_prefetch(as<const char*>(as<uintptr_t>(weights) + kStreamBytes));
      }
    };
    if constexpr (Way::kLongStep > Way::kStep) {  // Each step advances k.
      const auto until = [&](size_t last, auto depth) TWITE_INLINE_LAMBDA {
        while (k != last) {  // NOLINT(*-infinite-loop)
          step(depth);
          hide(k, weights);
        }
      };
      until(end - args.windows.depth % Way::kLongStep, Count<Way::kLongStep>{});
      until(end, Count<Way::kStep>{});
    } else {
      do {  // NOLINT(*-infinite-loop)
        step(Count<Way::kStep>{});
      } while (k != end);
    }
  }
  Way::exchange(sums);
}

template <class Way, int Rows, int Vectors>
void multiply_tiles(const TileArgs& args) {
  using Element = typename Way::Element;
  constexpr int kHeld = Rows < Way::kRowsTogether ? Way::kRowsTogether : Rows;
  uintptr_t ahead = args.ahead;
  uint8_t* out = args.out;

  for (size_t first = 0; first < args.tiles * Rows; first += Rows, out += Rows * args.out_stride) {
    const Element* rows[kHeld];
    Sums sums[kHeld][Vectors];
    TWITE_UNROLL
    for (int r = 0; r < kHeld; ++r) {
      rows[r] = static_cast<const Element*>(args.windows.elements) +
                args.windows.pixels[first + r % Rows];
      const uint32_t* starts = args.starts;
      if constexpr (requires { Way::kMended; }) starts += args.slots[first + r];
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = load<Sums>(starts + v * kLanes);
    }

    if constexpr (requires { Way::accumulate(sums, rows, args, ahead); }) {
      Way::accumulate(sums, rows, args, ahead);
    } else {
      accumulate<Way>(sums, rows, args, ahead);
    }

    if (args.terms != nullptr) {
      TWITE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Sums term = splat(args.terms[first + r]);
        TWITE_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[r][v] += term;
      }
    }
    if (args.multipliers != nullptr) {
      store_bytes<Rows>(sums, args, out);
      continue;
    }
    TWITE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      store(out + i * kVectorBytes, sums[i / Vectors][i % Vectors]);
    }
  }
}

}  // namespace twite::cpu::int8_product::TWITE_TIER
