#include "backends/cpu/product_blocks.h"

namespace twite::cpu {
namespace {

// With fewer channels than this, as in a first layer, a tap is too short a loop.
constexpr int64_t kFewChannels = 12;
// Reading weights up to this size twice costs two threads less than handing pixels to each other.
constexpr int64_t kSharedWeightBytes = 128 << 10;
// With so many pixels of its own, a thread can fetch all the weights while it computes.
constexpr int64_t kLeastSharePixels = 40;
constexpr int64_t kMostTableEntries = 4096;

}  // namespace

BlockTables::BlockTables(const Packing& packing, const Geometry& geometry)
    : geometry_(flattened(geometry)),
      whole_rows_(geometry.width().kernel > 1 && geometry.width().dilation == 1 &&
                  packing.groups == 1 && packing.inputs <= std::min(kFewChannels, packing.chunk)),
      taps_(whole_rows_ ? packing.taps / geometry.width().kernel : packing.taps),
      zeros_(to_size(tap_depth(geometry.channels))) {}

void BlockTables::reserve(int64_t pixels, int threads, ScratchLayout& scratch) {
  const int64_t entries = checked_mul(taps_, pixels);
  table_ = scratch.add<const float*>(entries, threads);
  pieces_ = scratch.add<float>(whole_rows_ ? checked_mul(entries, std::ssize(zeros_)) : 0, threads);
}

const float* const* BlockTables::fill(const float* x, int64_t first, int64_t count, TableRoom& room,
                                      const Scratch& scratch, int worker) const {
  const float** table = room.or_else(taps_ * count, table_.in(scratch, worker));
  if (geometry_.channels == 0) return table;
  if (whole_rows_) {
    fill_row_table(geometry_, x, zeros_.data(), first, count, table, pieces_.in(scratch, worker));
  } else {
    fill_table(geometry_, x, zeros_.data(), first, count, table);
  }
  return table;
}

ProductCuts::ProductCuts(const Packing& packing, const BlockTables& tables, int64_t lanes,
                         int64_t tile, int64_t block, int threads, bool prepares_pixels)
    : pixels_(tables.geometry().pixels()),
      row_(tables.geometry().has_gaps() ? tables.geometry().width().output : 0),
      tile_(tile) {
  block = std::min(block, kMostTableEntries / std::max<int64_t>(tables.taps(), 1));
  const int64_t tiles = ceil_div(pixels_, tile_);
  block_tiles_ = std::clamp<int64_t>(block / tile_, 1, tiles);

  // Threads share whichever is larger, the weights or the pixels, and each reads all of the other.
  const int64_t panels = packing.groups * ceil_div(packing.outputs, packing.panel);
  const int64_t blocks = ceil_div(tiles, block_tiles_);
  // A multiply-add of a vector takes about as long as an element of a simple loop. So does each
  // weight's way from memory.
  const int64_t panel_steps = std::max<int64_t>(packing.inputs * packing.taps, 1);
  const int64_t panel_cost =
      checked_mul(checked_mul(panel_steps, packing.panel), ceil_div(pixels_, lanes) + 1);
  const Split by_panels = split_work(panels, panel_cost, threads);
  const Split by_tiles = split_work(tiles, checked_mul(panel_cost, panels) / tiles, threads);
  const int64_t weight_bytes = checked_mul(packing.floats(), sizeof(float));
  const bool many_weights =
      packing.groups * packing.outputs * packing.taps > pixels_ &&
      (weight_bytes > kSharedWeightBytes || tiles < kTasksPerThread * threads);
  if (prepares_pixels && weight_bytes > kSharedWeightBytes && blocks < by_tiles.tasks &&
      pixels_ >= threads * kLeastSharePixels) {
    tiles_ = {tiles, std::min(round_up(blocks, threads), tiles)};
    panels_ = {panels, 1};
  } else if (blocks < by_tiles.tasks && many_weights && by_panels.tasks >= threads) {
    tiles_ = {tiles, blocks};
    const int64_t parts =
        prepares_pixels ? threads : round_up(ceil_div(by_panels.tasks, blocks), threads);
    panels_ = {panels, std::min(parts, panels)};
  } else {
    const int64_t parts =
        std::max(by_tiles.tasks, std::min(blocks, threads * 16 * kTasksPerThread));
    tiles_ =
        by_tiles.tasks == 1 ? by_tiles : Split{tiles, std::min(round_up(parts, threads), tiles)};
    panels_ = {panels, 1};
  }
}

}  // namespace twite::cpu
