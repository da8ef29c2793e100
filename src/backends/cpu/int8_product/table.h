// The table of one tier's kernels for the product of bytes, and their contracts. The rules in
// kernels/kernels.h hold here too.
//
// Sums wrap around in 32 bits, so a term that is added in one place and taken back in another may
// overflow on the way.
#pragma once

#include <cstddef>
#include <cstdint>

namespace twite::cpu::int8_product {

inline constexpr int kMaxLanes = 16;
inline constexpr int kMaxVectors = 4;  // Across a panel.
inline constexpr int kMaxHeights = 4;
inline constexpr int kMostColumns = kMaxVectors * kMaxLanes;
inline constexpr int kMostTileRows = 8;
inline constexpr int kMostGroup = 8;
// Sums that the tiles do not finish wait for this many pixels, a multiple of every tile's height.
inline constexpr int64_t kWaitingPixels = 48;
// It takes this many pixels to pay for widening a panel.
inline constexpr int64_t kLeastPairedPixels = 8;
inline constexpr int64_t kCenteredDepth = 16;  // What one vector of centers serves.
inline constexpr int kTermPixels = 4;          // Terms are made for this many pixels at once.
inline constexpr size_t kSlackBytes = 128;
inline constexpr size_t kDoubledDepth = 8;
inline constexpr uint32_t kDoubledColumns = 16;

// The elements that some pixels multiply. Pixel p has `depth` of them from pixels[p] + runs[r] on,
// for each run r. The depth is a multiple of the tier's step, and is 0 only if there is no run.
struct Windows {
  const void* elements;
  const size_t* pixels;
  const size_t* runs;
  size_t run_count;
  size_t depth;
};

// From a count of steps to a byte: clamp(steps + zero_point, low, high) ^ flip, all as unsigned
// bytes. Each field repeats its value to fill 32 bits, which a plain load can broadcast.
struct Narrowing {
  uint32_t zero_point;  // Two of 16 bits.
  uint32_t low;
  uint32_t high;
  uint32_t flip;
};

// For each pixel p and column c of one panel:
//   sum = starts[c] + terms[p] + the products of p's window and c's weights
//   out[p][c] = narrow(round(sum * multipliers[c] + offsets[c])), or without multipliers the sum
// What is rounded is below 2^31. Sums are stored densely, and the stride says so.
struct TileArgs {
  Windows windows;
  const void* weights;  // [depth of all runs / group][column][group]
  const int8_t* zeros;  // The weights' zero points as [column][group], for a tier that widens.
  const uint32_t* starts;
  const uint32_t* terms;  // Or null.
  const float* multipliers;
  const float* offsets;  // Or null.
  Narrowing narrowing;
  uint8_t* out;
  size_t out_stride;  // In bytes.
  uint64_t mask;      // A bit for each of a pixel's bytes to store, in a tier that masks.
  size_t tiles;       // How many tiles of pixels to do, one after another.
  // The weights that come next are fetched meanwhile, moving on by this much at each step.
  uintptr_t ahead;
  size_t ahead_step;
  const int16_t* centers;  // Only for the centered tiles.
  const uint32_t* slots;   // Only for the doubled tiles: how far on each pixel's starts lie.
};

// Eight elements of a window that a doubled tile may get wrong. Their pixel's starts so far are in
// the slot `from`, and belong in the slot `to`.
struct Overflow {
  uint64_t elements;
  size_t depth;
  uint32_t from;
  uint32_t to;
};

// Those of a block. The first slot serves all pixels that have none.
struct Overflows {
  Overflow* list;
  size_t count;
  uint32_t* slots;   // By pixel.
  uint32_t* starts;  // Slots of kDoubledColumns, for the panel in hand.
};

struct Tile {
  size_t rows;  // 0 where there is none.
  void (*kernel)(const TileArgs&);
};

// Rows of bytes, each xor `flip` and between `before` and `after` of `padding`, as the tier's
// elements. It writes more padding past the end of each, at least a step and at most kSlackBytes.
struct ConvertArgs {
  const uint8_t* from;
  size_t from_stride;
  size_t rows;
  size_t before;
  size_t count;
  size_t after;
  uint8_t flip;
  uint8_t padding;  // Before the flip.
  void* to;
  size_t to_stride;  // In elements.
};

// What is stored of a result: its sum, the real value, or narrow(round(real)).
struct Ending {
  enum class Kind : uint8_t { kSums, kFloats, kBytes };

  Kind kind;
  float low;
  float high;
  Narrowing narrowing;

  bool is_bytes() const { return kind == Kind::kBytes; }
  int64_t bytes() const { return is_bytes() ? 1 : 4; }
};

// What a tile's registers cannot do. For each pixel p and column c:
//   sum = sums[p][c] - x_zeros[p] * weight_sums[c] - x_sums[p] * weight_zeros[c]
//   real = clamp(sum * (multipliers[c] * scales[p]) + offsets[c] + residual[p][c], low, high)
// All by column is padded to whole vectors.
struct FinishArgs {
  const uint32_t* sums;
  size_t sums_stride;
  size_t pixels;
  size_t columns;
  const uint32_t* x_zeros;  // Null together with the scales.
  const float* scales;
  const uint32_t* weight_sums;
  const uint32_t* x_sums;  // Or null.
  const uint32_t* weight_zeros;
  const float* multipliers;
  const float* offsets;
  const float* residual;  // Laid out as `out`, or null.
  Ending ending;
  void* out;
  size_t out_stride;  // In elements.
};

struct Table {
  const char* name;
  int lanes;      // Sums in a vector.
  int group;      // Weights of one column that lie together.
  int step;       // A multiple of the group.
  int long_step;  // The depth between two fetches ahead.
  int speed;      // Multiply-adds in a cycle, roughly.
  bool widens;    // Whether elements have 16 bits, and weights lose their zero points on the way.
  bool is_unsigned;  // Whether the elements are. Weights are signed.
  bool masks;        // Whether a tile can store fewer bytes than its panel has columns.

  // By a panel's vectors, less one; and then from the tallest down to one row. Some widths have
  // none.
  Tile tiles[kMaxVectors][kMaxHeights];
  void (*convert)(const ConvertArgs&);
  void (*finish)(const FinishArgs&);

  // terms[p] = factor * (the sum of p's window), or in a tier with paired tiles that of the
  // window's pairs. It reads up to kSlackBytes past a run, and does whole groups of kTermPixels.
  // Null in a tier that needs none.
  void (*terms)(const Windows& windows, size_t pixels, uint32_t factor, uint32_t* terms);

  // Where multiplying is what limits a core, these do half as much of it; see pairs_x86.h. They
  // take a panel that has been widened, and their sums are too large by the products of each
  // window's own pairs and of each column's.
  Tile paired[kMaxVectors];
  void (*widen)(const int8_t* weights, const int8_t* zeros, size_t vectors, size_t depth,
                int16_t* to);

  // Null where any weights will do. Otherwise whether the tiles are exact for these whole vectors.
  bool (*takes)(const int8_t* weights, size_t count);
  // Tiles that add up in 16 bits; see seven_bits/ways.h. They take the centers of a panel: two for
  // each column, once and then for each kCenteredDepth of a run. `center` says whether they pay.
  Tile centered[kMaxVectors];
  bool (*center)(const int8_t* weights, size_t vectors, size_t runs, size_t depth, int16_t* to);
  // Tiles that add up two steps in 16 bits; see seven_bits/doubled.h. The search gives up, at the
  // end of a pixel, unless at most one in `rarity` of the block's double steps overflows.
  Tile doubled[kMaxVectors];
  bool (*find_overflows)(const Windows& windows, size_t pixels, size_t rarity, Overflows& found);
  void (*mend)(const Overflows& overflows, const int8_t* weights, size_t vectors,
               const uint32_t* starts);

  // The rows of the tile that does most of the work on a panel of this many columns.
  size_t tallest(int64_t columns) const {
    const int64_t index = columns / lanes - 1;
    return (widen != nullptr ? paired[index] : tiles[index][0]).rows;
  }
};

extern const Table kScalarTable;
extern const Table kSse2Table;
extern const Table kAvx2Table;
extern const Table kSevenBitsTable;  // For AVX2.
extern const Table kAvxVnniTable;
extern const Table kAvx512Table;
extern const Table kAvx512VnniTable;
extern const Table kNeonTable;
extern const Table kDotProdTable;
extern const Table kI8mmTable;

}  // namespace twite::cpu::int8_product
