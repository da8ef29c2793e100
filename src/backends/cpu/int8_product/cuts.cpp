#include "backends/cpu/int8_product/cuts.h"

#include "base/cpu.h"

namespace twite::cpu::int8_product {
namespace {

// While the weights are this small, a block's input and results share the level 1 cache with them.
constexpr int64_t kSmallWeightBytes = 16 << 10;
constexpr int64_t kSmallBlockBytes = 16 << 10;
// Otherwise the input gets one part in this many of the level 2 cache.
constexpr int64_t kCacheParts = 3;
constexpr int64_t kLeastBlockPixels = 24;
constexpr int64_t kMostBlockPixels = 512;
// With this many pixels, what is done once for a block or a panel costs next to nothing.
constexpr int64_t kAmpleBlockPixels = 96;
// Starting and storing a sum takes as long as this much depth.
constexpr int64_t kStoreDepth = 16;
// And a weight's way from memory, as long as this many pixels.
constexpr int64_t kFetchPixels = 4;
// With so many pixels of its own, a thread would rather read all the weights than hand results of
// 32 bits to the others, which the steps after it share by pixels.
constexpr int64_t kLeastOwnPixels = 48;
// A thread needs this many tiles before one more or less stops mattering.
constexpr int64_t kManyTiles = 16;

// The input that one more pixel adds to a strip.
int64_t bytes_for_pixel(const Table& table, const Geometry& geometry) {
  const auto& [depth, height, width] = geometry.axes;
  const int64_t spread =
      depth.kernel * std::min(height.stride, height.kernel) * std::min(width.stride, width.kernel);
  return std::max<int64_t>(checked_mul(spread, geometry.channels * (table.widens ? 2 : 1)), 1);
}

int64_t most_block_pixels(const PanelLayout& layout, int64_t pixel_bytes) {
  const int64_t cached = static_cast<int64_t>(l2_cache_bytes()) / kCacheParts / pixel_bytes;
  const int64_t most = std::clamp(cached, kLeastBlockPixels, kMostBlockPixels);
  if (layout.columns() * layout.depth() > kSmallWeightBytes) return most;
  const int64_t close_by = kSmallBlockBytes / (pixel_bytes + layout.columns());
  return std::min(most, std::max(close_by, kAmpleBlockPixels));
}

// Threads share whichever is larger, the weights or the pixels, and each reads all of the other.
// But a few wide panels may not come out even.
bool should_share_panels(const PanelLayout& layout, int64_t pixels, int64_t pixel_bytes,
                         int threads) {
  if (pixels < 2 * kFetchPixels * threads) return layout.panels() > 1;
  const int64_t largest_share = ceil_div(layout.panels(), threads) * layout.panel;
  return layout.columns() * layout.depth() / 2 > checked_mul(pixels, pixel_bytes) &&
         largest_share * threads <= layout.columns() + layout.columns() / 8;
}

}  // namespace

Cuts::Cuts(const Table& table, const PanelLayout& layout, const Geometry& geometry, int threads,
           bool wide_results)
    : depth_(geometry.axes[0].output),
      height_(geometry.axes[1].output),
      width_(geometry.width().output) {
  const int64_t pixels = geometry.pixels();
  const int64_t pixel_bytes = bytes_for_pixel(table, geometry);
  const int64_t most = most_block_pixels(layout, pixel_bytes);
  const int64_t work = checked_mul(checked_mul(layout.columns(), layout.depth() + kStoreDepth),
                                   pixels + kFetchPixels);
  const int64_t cost = work / table.speed * 2;
  const int64_t wanted = split_work(cost, 1, threads).tasks;

  // Each task reads its panels and makes its strips anew, so small products get just one a thread.
  const int64_t team = std::min<int64_t>(threads, wanted);
  const bool shares = team > 1 && !(wide_results && pixels >= kLeastOwnPixels * team) &&
                      should_share_panels(layout, pixels, pixel_bytes, threads);
  const int64_t panel_shares = shares ? std::min(team, layout.panels()) : 1;
  const int64_t pixel_shares = team / panel_shares;
  const int64_t ample = pixels / (shares ? most : std::min(most, kAmpleBlockPixels));
  const int64_t parts = std::max<int64_t>(std::min(wanted / panel_shares, ample) / pixel_shares, 1);

  whole_rows_ = height_ > 1 && width_ <= most;
  const auto tile = static_cast<int64_t>(table.tallest(layout.panel));
  if (whole_rows_) {
    unit_ = width_;
  } else if (pixel_shares == 1 || pixels >= kManyTiles * tile * pixel_shares) {
    unit_ = tile;
  }
  line_units_ = whole_rows_ ? height_ : ceil_div(width_, unit_);
  const int64_t units = geometry.rows() * (whole_rows_ ? 1 : line_units_);
  units_ = {units, std::min(parts * pixel_shares, units)};
  const int64_t longest = std::min(ceil_div(units, units_.tasks), line_units_);
  block_units_ = ceil_div(longest, ceil_div(longest, ceil_div(most, unit_)));

  // More shares serve only for polling.
  const int64_t for_polling = std::max<int64_t>(cost / units_.tasks / kMostTaskCost, 1);
  panels_ = {layout.panels(), std::min(round_up(for_polling, panel_shares), layout.panels())};
}

}  // namespace twite::cpu::int8_product
