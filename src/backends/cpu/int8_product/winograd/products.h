// The products of terms, and a tier's table. A tier with VNNI defines TWITE_VNNI.
#pragma once

#include "backends/cpu/int8_product/winograd/terms.h"

namespace twite::cpu::int8_product::TWITE_TIER {

inline constexpr int kTilePatches = kLanes == 16 ? 8 : 6;
#if defined(TWITE_VNNI)
inline constexpr bool kVnni = true;
#else
inline constexpr bool kVnni = false;
#endif

TWITE_INLINE Sums add_pairs(Sums sums, Register x, Register w) {
#if !defined(TWITE_VNNI)
  return sums + as<Sums>(TWITE_MM(madd_epi16)(x, w));
#elif TWITE_LANES == 16
  return as<Sums>(_mm512_dpwssd_epi32(as<Register>(sums), x, w));
#else
  return as<Sums>(_mm256_dpwssd_avx_epi32(as<Register>(sums), x, w));
#endif
}

template <int Rows>
TWITE_INLINE void add_term_pair(Sums (&sums)[Rows][2], const std::byte* x, const std::byte* w) {
  Register weights[] = {load<Register>(w), load<Register>(w + kVectorBytes)};
  pin(weights[0]);
  pin(weights[1]);
  TWITE_UNROLL
  for (size_t r = 0; r < Rows; ++r) {
    Register inputs = broadcast(x + r * kVectorBytes);
    pin(inputs);
    TWITE_UNROLL
    for (size_t v = 0; v < 2; ++v) {
      sums[r][v] = add_pairs(sums[r][v], inputs, weights[v]);
      pin(sums[r][v]);
    }
  }
}

// For one term, and `tiles` tiles from the `first` on. It gives what to fetch next.
template <int Axes, int Rows, bool Adds>
[[gnu::noinline]] uintptr_t multiply_term(const TermProductArgs& args, size_t term, size_t first,
                                          size_t tiles, uintptr_t ahead) {
  constexpr size_t kPatchSums = (Axes == 2 ? kPoints : 1) * kPoints * kSlab;
  const std::byte* tile = args.inputs + term * args.term_stride + first * args.tile_stride;
  uint32_t* out = args.sums + term * kSlab + first * kTilePatches * kPatchSums;
  const std::byte* const weights = args.weights + term * kChunkWeightBytes;
  const std::byte* const end = weights + args.chunks * Axes * kPoints * kChunkWeightBytes;
  do {
    Sums sums[Rows][2];
    TWITE_UNROLL
    for (size_t i = 0; i < size_t{2} * Rows; ++i) {
      sums[i / 2][i % 2] = Adds ? load<Sums>(out + i / 2 * kPatchSums + i % 2 * kLanes) : Sums{};
      pin(sums[i / 2][i % 2]);
    }
    const std::byte* x = tile;
    const std::byte* w = weights;
    do {
      __builtin_prefetch(as<const char*>(ahead), 0, 2);
      ahead += args.ahead_step;
      _Pragma("GCC unroll 1") for (size_t pair = 0; pair < kLanes; pair += 4) {
        TWITE_UNROLL
        for (size_t i = 0; i < 4; ++i) {
          add_term_pair(sums, x + (pair + i) * 4, w + (pair + i) * kSlabBytes);
        }
      }
      x += kTilePatches * kVectorBytes;
      w += Axes * kPoints * kChunkWeightBytes;
    } while (w != end);
    TWITE_UNROLL
    for (size_t i = 0; i < size_t{2} * Rows; ++i) {
      pin(sums[i / 2][i % 2]);
      store(out + i / 2 * kPatchSums + i % 2 * kLanes, sums[i / 2][i % 2]);
    }
    tile += args.tile_stride;
    out += kTilePatches * kPatchSums;
  } while (--tiles > 0);
  return ahead;
}

template <int Axes>
void multiply_terms(const TermProductArgs& args) {
  const auto tile_of = [&](auto index) TWITE_INLINE_LAMBDA {
    constexpr int kRows = decltype(index)::kValue;
    return args.adds ? multiply_term<Axes, kRows, true> : multiply_term<Axes, kRows, false>;
  };
  const auto whole = tile_of(Count<kTilePatches>{});
  auto rest = whole;
  for_each_index<kTilePatches - 1>([&](auto index) TWITE_INLINE_LAMBDA {
    constexpr int kRows = decltype(index)::kValue + 1;
    if (args.patches % kTilePatches == kRows) rest = tile_of(Count<kRows>{});
  });
  const size_t tiles = args.patches / kTilePatches;
  uintptr_t ahead = args.ahead;
  for (size_t term = 0; term < Axes * kPoints; ++term) {
    if (tiles > 0) ahead = whole(args, term, 0, tiles, ahead);
    if (args.patches % kTilePatches != 0) ahead = rest(args, term, tiles, 1, ahead);
  }
}

template <int Group, int Axes, int Taps>
constexpr PatchForm make_patch_form() {
  PatchForm form{.axes = Axes,
                 .taps = Taps,
                 .input_terms = input_terms<Group, Axes>,
                 .weight_terms = {weight_terms<Group, Axes, Taps, 0>},
                 .multiply = multiply_terms<Axes>,
                 .results = patch_results<Axes, Taps>};
  if constexpr (Axes == 2) {
    form.weight_terms[1] = weight_terms<Group, Axes, Taps, 1>;
    form.weight_terms[2] = weight_terms<Group, Axes, Taps, 2>;
  }
  return form;
}

// For panels that have groups of two inputs, or of four.
template <int Group>
constexpr PatchKernels make_patch_kernels() {
  return {kTilePatches,
          kVnni,
          {make_patch_form<Group, 2, 3>(), make_patch_form<Group, 1, 3>(),
           make_patch_form<Group, 1, 4>()},
          heaviest<Group>};
}

}  // namespace twite::cpu::int8_product::TWITE_TIER
