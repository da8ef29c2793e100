// One instruction adds two bfloat16 products to each of 16 float32 sums. So a panel holds its steps
// in pairs, [k / 2][column][k % 2], and a pixel's pair is broadcast as one word.
#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_avx512.h"
#include "backends/cpu/half_product/table.h"
// clang-format on

namespace twite::cpu::avx512::half {
namespace {

// The instruction takes 6 cycles and two start in each, so a tile wants at least 12 sums.
constexpr int kTallest[] = {12, 12, 8, 6};
constexpr size_t kHalves = size_t{2} * kLanes;  // In a register.

TWITE_INLINE __m512bh as_halves(__m512i x) { return __builtin_bit_cast(__m512bh, x); }
TWITE_INLINE __m512i rounded(Vec low, Vec high) {
  return __builtin_bit_cast(__m512i, _mm512_cvtne2ps_pbh(high.v, low.v));
}
// The first `count` floats, from none to all.
TWITE_INLINE __mmask16 mask_of(size_t count) { return static_cast<__mmask16>((1U << count) - 1); }
TWITE_INLINE Vec load_masked(const float* from, __mmask16 mask) {
  return {_mm512_maskz_loadu_ps(mask, from)};
}

// A mask costs nothing here, so the last vector always has one.
template <int Vectors>
struct MaskedColumns {
  __mmask16 last;
  TWITE_INLINE Vec get(const float* row, int v) const {
    return v + 1 < Vectors ? load(row + v * kLanes) : load_masked(row + v * kLanes, last);
  }
  TWITE_INLINE void put(float* row, int v, Vec x) const {
    v + 1 < Vectors ? store(row + v * kLanes, x)
                    : _mm512_mask_storeu_ps(row + v * kLanes, last, x.v);
  }
};

template <int Pixels, int Vectors>
struct Multiply {
  static constexpr size_t kWidth = size_t{Vectors} * kLanes;

  TWITE_INLINE static void add_pair(Tile<Pixels, Vectors>& tile, const Half* rows,
                                    const Half* weights) {
    __m512bh w[Vectors];
    TWITE_UNROLL
    for (int v = 0; v < Vectors; ++v) w[v] = as_halves(_mm512_loadu_si512(weights + v * kHalves));
    TWITE_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      int32_t pair = 0;
      __builtin_memcpy(&pair, rows + p * kHalfRow, sizeof(pair));
      const __m512bh factors = as_halves(_mm512_set1_epi32(pair));
      TWITE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        tile.sums[p][v].v = _mm512_dpbf16_ps(tile.sums[p][v].v, w[v], factors);
      }
    }
  }

  static void run(const HalfArgs& args) {
    const Finish& finish = args.finish;
    const MaskedColumns<Vectors> columns{mask_of(args.columns + kLanes - kWidth)};
    Lookahead<Pixels, kHalfSteps * kWidth * sizeof(Half)> ahead(args);
    for (size_t first = 0; first != args.tiles * Pixels; first += Pixels) {
      const size_t offset = first * finish.stride;
      fetch_results<Pixels, kWidth>(finish, offset);
      ahead.start_tile(args);
      Tile<Pixels, Vectors> tile;
      tile.start_from_bias(finish.bias, columns);

      const Half* weights = args.weights;
      const Half* rows = args.rows + first * kHalfRow;
      const Half* const end = rows + args.depth;
      do {
        ahead.turn();
        TWITE_UNROLL
        for (int k = 0; k < kHalfSteps; k += 2) add_pair(tile, rows + k, weights + k * kWidth);
        weights += kHalfSteps * kWidth;
        rows += kHalfSteps;
      } while (rows != end);

      if (args.accumulate) tile.add(finish.out + offset, finish.stride, columns);
      tile.finish_at(finish, offset, columns);
    }
  }
};

void round_rows(const float* const* pixels, size_t count, size_t offset, size_t depth, Half* rows) {
  const size_t rest = depth % kHalves;
  const size_t whole = depth - rest;
  const size_t low = lesser(rest, kLanes);
  for (size_t p = 0; p != count; ++p, rows += kHalfRow) {
    const float* from = pixels[p] + offset;
    for (size_t k = 0; k != whole; k += kHalves) {
      _mm512_storeu_si512(rows + k, rounded(load(from + k), load(from + k + kLanes)));
    }
    if (rest == 0) continue;
    _mm512_storeu_si512(rows + whole,
                        rounded(load_masked(from + whole, mask_of(low)),
                                load_masked(from + whole + low, mask_of(rest - low))));
  }
}

void pack_vector(const float* from, const size_t* steps, size_t depth, size_t columns, Half* panel,
                 size_t column, size_t width) {
  const __mmask16 mask = mask_of(columns);
  // Word c takes the elements c and kLanes + c.
  const Ints lane{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const auto order = __builtin_bit_cast(__m512i, lane | (lane + kLanes) << 16);
  for (size_t k = 0; k != depth; k += 2) {
    const __m512i both =
        rounded(load_masked(from + steps[k], mask), load_masked(from + steps[k + 1], mask));
    _mm512_storeu_si512(panel + k * width + 2 * column, _mm512_permutexvar_epi16(order, both));
  }
}

constexpr HalfKernels kTable = with_tiles<Multiply, kTallest>({.name = "avx512bf16",
                                                               .lanes = kLanes,
                                                               .least_depth = 16,
                                                               .round = round_rows,
                                                               .pack = pack_vector});

}  // namespace
}  // namespace twite::cpu::avx512::half

constinit const twite::cpu::HalfKernels twite::cpu::kAvx512Bf16Kernels = avx512::half::kTable;

#endif
