// Arm's multiply-add of 8 float16 by lane. A panel is [k][column]. A tile's float16 sums fill the
// registers, so their float32 totals lie on the stack.
#if defined(__aarch64__)

// clang-format off
#include "backends/cpu/kernels/vector_neon.h"
#include "backends/cpu/half_product/table.h"
// clang-format on

namespace twite::cpu::neon::half {
namespace {

// Each pixel's factors take one of the first 16 registers, and Clang spills with more than 6. No
// layer is as narrow as one vector.
constexpr int kTallest[] = {0, 6, 6, 5};
constexpr size_t kHalves = size_t{2} * kLanes;  // In a register.
static_assert(kHalves == kHalfSteps);

TWITE_INLINE float16x8_t load_halves(const Half* from) {
  return vreinterpretq_f16_u16(vld1q_u16(from));
}
TWITE_INLINE void store_rounded(Half* to, Vec low, Vec high) {
  vst1q_u16(to, vreinterpretq_u16_f16(vcvt_high_f16_f32(vcvt_f16_f32(low.v), high.v)));
}
// Writes a whole vector from `count` floats, 1 to kHalves, and zeros.
TWITE_INLINE void round_some(const float* from, size_t count, Half* to) {
  const auto some = [&](size_t first) TWITE_INLINE_LAMBDA {
    if (count >= first + kLanes) return load(from + first);
    return count > first ? load_part(from + first, static_cast<int>(count - first)) : zero();
  };
  store_rounded(to, some(0), some(kLanes));
}

// An infinite total may have come from a sum that overflowed, and a clamp would make it look right.
TWITE_INLINE Vec nan_if_infinite(Vec total) { return fma(total, zero(), total); }

// Finishes `Floats` vectors of each of a tile's pixels, from the column `column` on.
template <int Floats, class Columns>
TWITE_INLINE void finish_columns(const HalfArgs& args, const float* totals, size_t width,
                                 size_t pixels, size_t offset, size_t column, Columns columns) {
  const Finish finish = args.finish;
  const bool accumulate = args.accumulate;
  Tile<1, Floats> bias;
  bias.start_from_bias(finish.bias != nullptr ? finish.bias + column : nullptr, columns);
  totals += column;
  offset += column;
  for (; pixels != 0; --pixels, totals += width, offset += finish.stride) {
    Tile<1, Floats> row;
    TWITE_UNROLL
    for (int v = 0; v < Floats; ++v) {
      row.sums[0][v] = nan_if_infinite(load(totals + v * kLanes)) + bias.sums[0][v];
    }
    if (accumulate) row.add(finish.out + offset, 0, columns);
    row.finish_at(finish, offset, columns);
  }
}

[[gnu::noinline]] void finish_short(const HalfArgs& args, const float* totals, size_t width,
                                    size_t pixels, size_t offset) {
  size_t column = 0;
  for (; column + kLanes <= args.columns; column += kLanes) {
    finish_columns<1>(args, totals, width, pixels, offset, column, AllColumns{});
  }
  if (column == args.columns) return;
  finish_columns<1>(args, totals, width, pixels, offset, column,
                    ShortLastVector<1>{static_cast<int>(args.columns - column)});
}

// Tiles of all heights share this.
template <int Vectors>
[[gnu::noinline]] void finish_tile(const HalfArgs& args, const float* totals, size_t pixels,
                                   size_t offset) {
  constexpr size_t kWidth = Vectors * kHalves;
  if (args.columns != kWidth) return finish_short(args, totals, kWidth, pixels, offset);
  finish_columns<2 * Vectors>(args, totals, kWidth, pixels, offset, 0, AllColumns{});
}

template <int Pixels, int Vectors>
struct Multiply {
  static constexpr size_t kWidth = Vectors * kHalves;
  using Sums = float16x8_t[Pixels][Vectors];

  // Adds the products of the factors' lane `Lane` and those after it.
  template <int Lane>
  TWITE_INLINE static void add_lanes(Sums& sums, const float16x8_t* factors, const Half* weights) {
    float16x8_t w[Vectors];
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) w[v] = load_halves(weights + Lane * kWidth + v * kHalves);
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      TWITE_UNROLL
      for (int p = 0; p < Pixels; ++p) {
        sums[p][v] = vfmaq_laneq_f16(sums[p][v], w[v], factors[p], Lane);
      }
    }
    if constexpr (Lane + 1 < kHalfSteps) add_lanes<Lane + 1>(sums, factors, weights);
  }

  // The optimizer would keep the totals in registers that it lacks, and widen all sums ahead of
  // the branch on `First`. So it is shown neither.
  template <bool First>
  TWITE_INLINE static void widen(const Sums& sums, float* totals) {
    TWITE_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      step(totals, p > 0 ? kWidth : 0);
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        float* total = totals + v * kHalves;
        Vec low{};
        Vec high{};
        __asm__ volatile("fcvtl %0.4s, %2.4h\n fcvtl2 %1.4s, %2.8h"
                         : "=&w"(low.v), "=w"(high.v)
                         : "w"(sums[p][v]), "i"(First ? 1 : 0));
        if constexpr (!First) {
          low = low + load(total);
          high = high + load(total + kLanes);
        }
        store(total, low);
        store(total + kLanes, high);
      }
    }
  }

  static void run(const HalfArgs& args) {
    Lookahead<Pixels, kHalfSteps * kWidth * sizeof(Half)> ahead(args);
    float totals[Pixels * kWidth];
    for (size_t first = 0; first != args.tiles * Pixels; first += Pixels) {
      const size_t offset = first * args.finish.stride;
      fetch_results<Pixels, kWidth>(args.finish, offset);
      ahead.start_tile(args);
      const Half* weights = args.weights;
      const Half* rows = args.rows + first * kHalfRow;

      for (size_t done = 0; done < args.depth; done += kHalfRun) {
        Sums sums = {};
        const Half* const end = rows + lesser(kHalfRun, args.depth - done);
        do {
          ahead.turn();
          float16x8_t factors[Pixels];
          TWITE_UNROLL
          for (int p = 0; p < Pixels; ++p) factors[p] = load_halves(rows + p * kHalfRow);
          add_lanes<0>(sums, factors, weights);
          weights += kHalfSteps * kWidth;
          rows += kHalfSteps;
        } while (rows != end);
        done == 0 ? widen<true>(sums, totals) : widen<false>(sums, totals);
      }
      finish_tile<Vectors>(args, totals, Pixels, offset);
    }
  }
};

void round_rows(const float* const* pixels, size_t count, size_t offset, size_t depth, Half* rows) {
  for (size_t p = 0; p != count; ++p, rows += kHalfRow) {
    const float* from = pixels[p] + offset;
    size_t k = 0;
    for (; k + 2 * kHalves <= depth; k += 2 * kHalves) {
      const Vec x[] = {load(from + k), load(from + k + kLanes), load(from + k + 2 * kLanes),
                       load(from + k + 3 * kLanes)};
      store_rounded(rows + k, x[0], x[1]);
      store_rounded(rows + k + kHalves, x[2], x[3]);
    }
    for (; k < depth; k += kHalves) round_some(from + k, lesser(kHalves, depth - k), rows + k);
  }
}

void pack_vector(const float* from, const size_t* steps, size_t depth, size_t columns, Half* panel,
                 size_t column, size_t width) {
  for (size_t k = 0; k != depth; ++k) {
    round_some(from + steps[k], columns, panel + k * width + column);
  }
}

constexpr HalfKernels kTable = with_tiles<Multiply, kTallest>({.name = "fp16",
                                                               .lanes = kHalves,
                                                               .least_depth = 32,
                                                               .round = round_rows,
                                                               .pack = pack_vector});

}  // namespace
}  // namespace twite::cpu::neon::half

constinit const twite::cpu::HalfKernels twite::cpu::kFp16Kernels = neon::half::kTable;

#endif
