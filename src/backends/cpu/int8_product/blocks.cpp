#include "backends/cpu/int8_product/blocks.h"

#include <bit>
#include <cstring>
#include <numeric>

#include "base/cpu.h"

namespace twite::cpu::int8_product {
namespace {

// While the weights are this small, a block's input and results share the level 1 cache with them.
constexpr int64_t kSmallWeightBytes = 16 << 10;
constexpr int64_t kSmallBlockBytes = 16 << 10;
// Otherwise the input gets one part in this many of the level 2 cache.
constexpr int64_t kCacheParts = 3;
// Between these, what is done once for a block or a panel costs next to nothing.
constexpr int64_t kLeastBlockPixels = 96;
constexpr int64_t kMostBlockPixels = 512;
// It takes this many pixels to pay for widening a panel.
constexpr int64_t kLeastPairedPixels = 8;
// Starting and storing a sum takes as long as this much depth.
constexpr int64_t kStoreDepth = 16;
// And a weight's way from memory, as long as this many pixels.
constexpr int64_t kFetchPixels = 4;
// The lowest common multiple of the tiles' heights.
constexpr int64_t kTileMultiple = 24;
// Sums that the tiles do not finish wait for this many pixels at most.
constexpr int64_t kWaitingPixels = 2 * kTileMultiple;

// For rows too short for a call of memcpy to pay.
void copy_rows(const uint8_t* from, size_t from_stride, uint8_t* to, size_t to_stride, size_t rows,
               size_t count) {
  const auto by = [&]<size_t Size>() {
    for (size_t r = 0; r < rows; ++r, from += from_stride, to += to_stride) {
      std::memcpy(to, from, Size);
      std::memcpy(to + count - Size, from + count - Size, Size);
    }
  };
  if (count >= 8) {
    by.operator()<8>();
  } else if (count >= 4) {
    by.operator()<4>();
  } else if (count >= 2) {
    by.operator()<2>();
  } else {
    by.operator()<1>();
  }
}

}  // namespace

struct Blocks::Task {
  const Operands& operands;
  int64_t first_panel;
  int64_t end_panel;
  std::byte* strip;
  uint32_t* terms;
  int16_t* wide_panel;
  uint32_t* sums;
  uint32_t* x_zeros;
  float* scales;
};

struct Blocks::Panel {
  int64_t column;  // Among the padded columns of all groups.
  int64_t output;  // Among the result's channels.
  size_t width;
  size_t outputs;
  size_t vectors;
  bool stores;  // Whether the tiles write to the result itself.
  size_t ahead_step;
};

// Some of a block's pixels, whose results are evenly spaced from `place` on.
struct Blocks::Run {
  size_t first;
  size_t count;
  int64_t place;
  size_t stride;
};

Blocks::Blocks(const Table& table, const Kernels& kernels, const Panels& panels,
               const Requantization& requantization, const Geometry& geometry, int threads,
               ScratchLayout& scratch)
    : table_(&table),
      kernels_(&kernels),
      panels_(&panels),
      requantization_(&requantization),
      geometry_(flattened(geometry)) {
  choose(threads);
  const PanelLayout& layout = panels.layout();
  const int64_t pixels = rows_ * columns_;
  paired_ = table.widen != nullptr && pixels >= kLeastPairedPixels;
  const bool as_is = !table.widens && requantization.flip == 0 && requantization.term_factor == 0;
  strip_ = Strip(table, layout, geometry_, rows_, columns_, as_is);
  strip_room_ = scratch.add<std::byte>(strip_.bytes(), threads);
  terms_ = scratch.add<uint32_t>(round_up(pixels, kTermPixels), threads);
  wide_panel_ = scratch.add<int16_t>(paired_ ? layout.panel * layout.depth() : 0, threads);
  sums_ = scratch.add<uint32_t>(std::min(pixels, kWaitingPixels) * layout.panel, threads);
  x_zeros_ = scratch.add<uint32_t>(pixels, threads);
  scales_ = scratch.add<float>(pixels, threads);
}

void Blocks::choose(int threads) {
  const PanelLayout& layout = panels_->layout();
  const auto& [depth, height, width] = geometry_.axes;
  const int64_t pixels = geometry_.pixels();
  const int64_t panels = layout.groups * layout.group_panels;
  const int64_t weight_bytes = layout.columns() * layout.depth();

  const int64_t spread =
      std::min(height.stride, height.kernel) * std::min(width.stride, width.kernel) * depth.kernel;
  const int64_t pixel_bytes =
      checked_mul(spread, geometry_.channels) * (table_->widens ? 2 : 1) + 1;
  const int64_t cached = static_cast<int64_t>(l2_cache_bytes()) / kCacheParts / pixel_bytes;
  int64_t most = std::clamp(cached, kTileMultiple, kMostBlockPixels);
  if (weight_bytes <= kSmallWeightBytes) {
    const int64_t near = kSmallBlockBytes / (pixel_bytes + layout.columns());
    most = std::min(most, std::max(near, kLeastBlockPixels));
  }

  // Threads share whichever is larger, the weights or the pixels, and each reads all of the other.
  const int64_t panel_cost =
      checked_mul(2 * layout.panel * (layout.depth() + kStoreDepth), pixels + kFetchPixels) /
      table_->speed;
  const Split by_panels = split_work(panels, panel_cost, threads);
  const int64_t pixel_cost = ceil_div(checked_mul(panel_cost, panels), pixels);
  const int64_t wanted = split_work(pixels, pixel_cost, threads).tasks;
  const bool shares_panels =
      by_panels.tasks >= threads && weight_bytes > checked_mul(pixels, pixel_bytes) * 2;

  const int64_t planes = geometry_.batch * depth.output;
  const int64_t plane = height.output * width.output;
  int64_t parts = ceil_div(plane, most);
  if (!shares_panels && wanted > 1 && planes < threads * kTasksPerThread) {
    parts = std::min(
        round_up(std::max(parts, std::min(wanted, plane / kLeastBlockPixels)), threads), plane);
  }
  if (parts <= height.output) {
    rows_ = ceil_div(height.output, parts);
    columns_ = width.output;
  } else {
    const int64_t even = ceil_div(width.output, ceil_div(parts, height.output));
    columns_ = std::min(round_up(even, even > 4 * kTileMultiple ? kTileMultiple : 4), width.output);
  }
  blocks_down_ = ceil_div(height.output, rows_);
  blocks_across_ = ceil_div(width.output, columns_);

  const int64_t blocks = planes * blocks_down_ * blocks_across_;
  block_split_ = {blocks, std::min(wanted, blocks)};
  // Each share of the panels makes the strip again, so there are as few as keep the threads even.
  int64_t shares = 1;
  if (blocks < wanted && (shares_panels || blocks < threads)) {
    const int64_t for_threads = threads / std::gcd<int64_t>(threads, blocks);
    const int64_t for_polling = ceil_div(panel_cost * panels / blocks, kMostTaskCost);
    shares = std::min(round_up(for_polling, for_threads), by_panels.tasks);
  }
  panel_split_ = {panels, shares};
}

void Blocks::run(const Operands& operands, std::byte* scratch, Team& team) const {
  const auto& [depth, height, width] = geometry_.axes;
  const auto run_task = [&](int64_t index, int worker) {
    const int64_t part = index % block_split_.tasks;
    const int64_t share = index / block_split_.tasks;
    const Task task{operands,
                    panel_split_.begin(share),
                    panel_split_.end(share),
                    strip_room_.in(scratch, worker),
                    terms_.in(scratch, worker),
                    wide_panel_.in(scratch, worker),
                    sums_.in(scratch, worker),
                    x_zeros_.in(scratch, worker),
                    scales_.in(scratch, worker)};
    const int64_t first = block_split_.begin(part);
    const int64_t plane = first / (blocks_down_ * blocks_across_);
    Block block{.image = plane / depth.output,
                .z = plane % depth.output,
                .y = first / blocks_across_ % blocks_down_ * rows_,
                .x = first % blocks_across_ * columns_};
    for (int64_t left = block_split_.end(part) - first; left > 0; --left) {
      block.rows = std::min(rows_, height.output - block.y);
      block.columns = std::min(columns_, width.output - block.x);
      run_block(task, block);
      if ((block.x += columns_) < width.output) continue;
      block.x = 0;
      if ((block.y += rows_) < height.output) continue;
      block.y = 0;
      if (++block.z < depth.output) continue;
      block.z = 0;
      ++block.image;
    }
  };
  team.parallel_for(block_split_.tasks * panel_split_.tasks, run_task);
}

void Blocks::run_block(const Task& task, const Block& block) const {
  const Table& table = *table_;
  const PanelLayout& layout = panels_->layout();
  const Requantization& requantization = *requantization_;
  const auto& [depth, height, width] = geometry_.axes;
  const size_t pixels = to_size(block.rows * block.columns);
  const int64_t first_pixel =
      ((block.image * depth.output + block.z) * height.output + block.y) * width.output + block.x;
  const int64_t channels = layout.groups * layout.outputs;

  uint8_t padding = requantization.padding;
  if (const InputGrids& grids = task.operands.grids; grids.scales != nullptr) {
    // Where there is padding, a block has one entry.
    int64_t entry = geometry_.place(first_pixel) / grids.each % grids.count;
    int64_t left = grids.each - geometry_.place(first_pixel) % grids.each;
    padding = grids.zero_points[entry];
    for (size_t p = 0; p < pixels; ++p) {
      task.scales[p] = grids.scales[entry];
      task.x_zeros[p] = requantization.element(grids.zero_points[entry]);
      if (--left > 0) continue;
      left = grids.each;
      if (++entry == grids.count) entry = 0;
    }
  }
  const Windows first_group =
      strip_.make(block, task.operands.x, requantization.flip, padding, task.strip);

  // The next panel comes in step by step, while the tallest tiles pass over this one.
  const size_t vectors = to_size(layout.panel) / table.lanes;
  const size_t tallest = (paired_ ? table.paired[vectors - 1] : table.tiles[vectors - 1][0]).rows;
  const size_t tall_tiles = std::max<size_t>(pixels / tallest, 1);
  const size_t ahead_step = (to_size(layout.panel) * table.long_step + tall_tiles - 1) / tall_tiles;
  const int64_t stretches = geometry_.has_gaps() ? block.rows : 1;
  const size_t stretch = geometry_.has_gaps() ? to_size(block.columns) : pixels;

  int64_t group = task.first_panel / layout.group_panels;
  int64_t output = task.first_panel % layout.group_panels * layout.panel;
  Windows windows = first_group;
  for (int64_t i = task.first_panel; i < task.end_panel; ++i) {
    if (i == task.first_panel || output == 0) {
      windows.elements = static_cast<const std::byte*>(first_group.elements) +
                         (layout.runs > 0 ? group * layout.inputs * (table.widens ? 2 : 1) : 0);
      const uint32_t factor = paired_ ? ~uint32_t{0} : requantization.term_factor;
      if (factor != 0) table.terms(windows, pixels, factor, task.terms);
    }
    Panel panel{.column = group * layout.padded_outputs + output,
                .output = group * layout.outputs + output,
                .width = to_size(layout.panel_width(output)),
                .outputs = to_size(std::min(layout.panel, layout.outputs - output)),
                .vectors = vectors,
                .ahead_step = std::min(ahead_step, kAlignment)};
    if (panel.width != to_size(layout.panel)) panel.vectors = panel.width / table.lanes;
    panel.stores = requantization.in_registers && (table.masks || panel.outputs == panel.width);
    if (paired_) {
      table.widen(panels_->weights(panel.column), panels_->zeros(panel.column), panel.vectors,
                  to_size(layout.depth()), task.wide_panel);
    }
    for (int64_t s = 0; s < stretches; ++s) {
      const size_t most = panel.stores ? stretch : to_size(kWaitingPixels);
      Run run{.first = to_size(s) * stretch,
              .place = geometry_.place(first_pixel + s * width.output) * channels + panel.output,
              .stride = to_size(channels * width.step)};
      for (size_t left = stretch; left > 0; left -= run.count) {
        run.count = std::min(left, most);
        multiply(task, panel, windows, run);
        if (!panel.stores) finish(task, panel, run);
        run.first += run.count;
        run.place += static_cast<int64_t>(run.count * run.stride);
      }
    }
    if ((output += layout.panel) < layout.outputs) continue;
    output = 0;
    ++group;
  }

  if (requantization.to_bytes) return;
  const auto channel = [&](int64_t panel) {
    return panel / layout.group_panels * layout.outputs +
           panel % layout.group_panels * layout.panel;
  };
  const int64_t begin = channel(task.first_panel);
  for (int64_t s = 0; s < stretches; ++s) {
    task.operands.floats.activate(
        *kernels_, geometry_.place(first_pixel + s * width.output) * channels + begin,
        channels * width.step, static_cast<int64_t>(stretch), channel(task.end_panel) - begin);
  }
}

void Blocks::multiply(const Task& task, const Panel& panel, Windows windows, const Run& run) const {
  const Requantization& requantization = *requantization_;
  const size_t column = to_size(panel.column);
  windows.pixels += run.first;
  TileArgs args{
      .windows = windows,
      .zeros = panels_->zeros(panel.column),
      .multipliers = requantization.in_registers ? &requantization.multipliers[column] : nullptr,
      .narrowing = requantization.narrowing,
      .out = panel.stores ? task.operands.bytes + run.place
                          : static_cast<uint8_t*>(static_cast<void*>(task.sums)),
      .out_stride = panel.stores ? run.stride : panel.width * (requantization.in_registers ? 1 : 4),
      .columns = panel.outputs,
      .ahead = std::bit_cast<uintptr_t>(panels_->weights(panel.column + panel.width)),
      .ahead_step = panel.ahead_step};

  // In 32 bits, since small cores divide slowly.
  auto left = static_cast<uint32_t>(run.count);
  const auto use = [&](const Tile& tile) {
    if (left < tile.rows) return;
    args.tiles = left / static_cast<uint32_t>(tile.rows);
    tile.kernel(args);
    const size_t done = args.tiles * tile.rows;
    left -= static_cast<uint32_t>(done);
    if (left == 0) return;
    args.windows.pixels += done;
    args.out += done * args.out_stride;
    if (args.terms != nullptr) args.terms += done;
  };
  if (paired_) {
    args.weights = task.wide_panel;
    args.starts = &requantization.paired_starts[column];
    args.terms = task.terms + run.first;
    use(table_->paired[panel.vectors - 1]);
  }
  args.weights = panels_->weights(panel.column);
  args.starts = &requantization.starts[column];
  const bool adds_terms = requantization.term_factor != 0 && requantization.weight_zeros.empty();
  args.terms = adds_terms ? task.terms + run.first : nullptr;
  for (const Tile& tile : table_->tiles[panel.vectors - 1]) {
    if (left == 0) break;
    use(tile);
  }
}

void Blocks::finish(const Task& task, const Panel& panel, const Run& run) const {
  const Requantization& requantization = *requantization_;
  const Operands& operands = task.operands;
  if (requantization.in_registers) {
    copy_rows(static_cast<const uint8_t*>(static_cast<const void*>(task.sums)), panel.width,
              operands.bytes + run.place, run.stride, run.count, panel.outputs);
    return;
  }
  const size_t column = to_size(panel.column);
  const bool by_channel = !requantization.weight_zeros.empty();
  const float* const residual = operands.floats.residual;
  table_->finish({.sums = task.sums,
                  .sums_stride = panel.width,
                  .pixels = run.count,
                  .columns = panel.outputs,
                  .x_zeros = task.x_zeros + run.first,
                  .scales = operands.grids.scales != nullptr ? task.scales + run.first : nullptr,
                  .weight_sums = panels_->sums() + column,
                  .x_sums = by_channel ? task.terms + run.first : nullptr,
                  .weight_zeros = by_channel ? &requantization.weight_zeros[column] : nullptr,
                  .multipliers = &requantization.multipliers[column],
                  .offsets = &requantization.offsets[column],
                  .residual = residual != nullptr ? residual + run.place : nullptr,
                  .low = requantization.low,
                  .high = requantization.high,
                  .narrowing = requantization.narrowing,
                  .floats = requantization.to_bytes ? nullptr : operands.floats.out + run.place,
                  .bytes = requantization.to_bytes ? operands.bytes + run.place : nullptr,
                  .out_stride = run.stride});
}

}  // namespace twite::cpu::int8_product
