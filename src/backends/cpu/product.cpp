#include "backends/cpu/product.h"

#include "backends/cpu/bands.h"
#include "base/cpu.h"

namespace twite::cpu {
namespace {

// With fewer channels than this, as in a first layer, a tap is too short a loop.
constexpr int64_t kFewChannels = 12;
// Reading weights up to this size twice costs two threads less than handing pixels to each other.
constexpr int64_t kSharedWeightBytes = 128 << 10;
// Weights up to this size stay in the level 1 cache, so blocks can be small and output sequential.
constexpr int64_t kSmallWeightBytes = 24 << 10;
constexpr int64_t kSmallBlockPixels = 96;
// With this many pixels to a block, fetching the weights costs next to nothing.
constexpr int64_t kMostBlockPixels = 256;
// A block's pixels get one part in this many of the level 2 cache. The weights and the results pass
// through it too, and rows that lie a power of two apart reach only some of its sets.
constexpr int64_t kCacheParts = 3;
constexpr int64_t kMostTableEntries = 4096;

void multiply_bands(const Kernels& kernels, DotArgs& whole, int64_t vectors, const Bands& bands) {
  if (bands.is_whole() || whole.taps == 0)
    return multiply_panel(kernels, whole, vectors, bands.pixels());
  for (const Bands::Band& band : bands.all()) {
    DotArgs args = whole;
    args.table += band.first_tap * args.table_stride + band.first;
    args.weights += band.first_tap * args.depth * to_size(vectors * kernels.lanes);
    args.taps = band.end_tap - band.first_tap;
    args.finish.out += band.first * args.finish.stride;
    if (args.finish.residual) args.finish.residual += band.first * args.finish.stride;
    if (&band != &bands.longest()) args.ahead_end = args.ahead;
    multiply_panel(kernels, args, vectors, static_cast<int64_t>(band.pixels));
  }
}

}  // namespace

// Pixels whose outputs are evenly spaced, against the panels from `first_panel` to `end_panel`.
struct Product::Block {
  const float* const* table;
  int64_t pixels;
  Bands bands;
  int64_t offset;
  int64_t first_panel;
  int64_t end_panel;
};

Product::Product(const Kernels& kernels, const Packing& packing, const Geometry& geometry,
                 int threads, ScratchLayout& scratch)
    : kernels_(&kernels),
      packing_(packing),
      geometry_(flattened(geometry)),
      whole_rows_(geometry.width().kernel > 1 && geometry.width().dilation == 1 &&
                  packing.groups == 1 && packing.inputs <= std::min(kFewChannels, packing.chunk)),
      taps_(whole_rows_ ? packing.taps / geometry.width().kernel : packing.taps),
      tile_(kernels.dot_pixels[packing.panel / kernels.lanes - 1]),
      group_panels_(ceil_div(packing.outputs, packing.panel)) {
  choose_blocks(threads);
  const int64_t tap_floats = geometry.channels * (whole_rows_ ? geometry.width().kernel : 1);
  const int64_t entries = checked_mul(taps_, block_tiles_ * tile_);
  zeros_.resize(to_size(tap_floats));
  table_ = scratch.add<const float*>(entries, threads);
  pieces_ = scratch.add<float>(whole_rows_ ? checked_mul(entries, tap_floats) : 0, threads);
}

// A block's pixels stay in the level 2 cache while every panel of a chunk passes over them, so the
// weights come from memory once for each block.
void Product::choose_blocks(int threads) {
  const int64_t pixels = geometry_.pixels();
  const int64_t weight_bytes = checked_mul(packing_.floats(), sizeof(float));
  const Geometry::Axis& width = geometry_.width();
  const int64_t spread = std::min(width.stride * geometry_.axes[1].stride, packing_.taps);
  const int64_t pixel_bytes =
      std::max<int64_t>(spread * packing_.chunk_depth(0), 1) * int64_t{sizeof(float)};
  int64_t block = static_cast<int64_t>(l2_cache_bytes()) / kCacheParts / pixel_bytes;
  const bool small = whole_rows_ || weight_bytes <= kSmallWeightBytes;
  block = std::min(block, small ? kSmallBlockPixels : kMostBlockPixels);
  block = std::min(block, kMostTableEntries / std::max<int64_t>(taps_, 1));
  const int64_t tiles = ceil_div(pixels, tile_);
  block_tiles_ = std::clamp<int64_t>(block / tile_, 1, tiles);

  // Threads share whichever is larger, the weights or the pixels, and each reads all of the other.
  const int64_t panels = packing_.groups * group_panels_;
  const int64_t blocks = ceil_div(tiles, block_tiles_);
  // A multiply-add of a vector takes about as long as an element of a simple loop. So does each
  // weight's way from memory.
  const int64_t panel_steps = std::max<int64_t>(packing_.inputs * packing_.taps, 1);
  const int64_t panel_cost =
      checked_mul(checked_mul(panel_steps, packing_.panel), ceil_div(pixels, kernels_->lanes) + 1);
  const Split by_panels = split_work(panels, panel_cost, threads);
  const Split by_tiles = split_work(tiles, checked_mul(panel_cost, panels) / tiles, threads);
  const bool many_weights =
      packing_.groups * packing_.outputs * packing_.taps > pixels &&
      (weight_bytes > kSharedWeightBytes || tiles < kTasksPerThread * threads);
  if (blocks < by_tiles.tasks && many_weights && by_panels.tasks >= threads) {
    pixel_split_ = {tiles, blocks};
    const int64_t parts = round_up(ceil_div(by_panels.tasks, blocks), threads);
    column_split_ = {panels, std::min(parts, panels)};
  } else {
    const int64_t parts =
        std::max(by_tiles.tasks, std::min(blocks, threads * 16 * kTasksPerThread));
    pixel_split_ =
        by_tiles.tasks == 1 ? by_tiles : Split{tiles, std::min(round_up(parts, threads), tiles)};
    column_split_ = {panels, 1};
  }
}

void Product::run(const Operands& operands, std::byte* scratch, Team& team) const {
  team.parallel_for(tasks(),
                    [&](int64_t task, int worker) { run_task(operands, task, scratch, worker); });
}

void Product::run_task(const Operands& operands, int64_t task, std::byte* scratch,
                       int worker) const {
  const int64_t part = task % pixel_split_.tasks;
  const int64_t columns = task / pixel_split_.tasks;
  const int64_t first_tile = pixel_split_.begin(part);
  const int64_t tiles = pixel_split_.end(part) - first_tile;
  const int64_t end = std::min((first_tile + tiles) * tile_, geometry_.pixels());
  const int64_t most = ceil_div(tiles, ceil_div(tiles, block_tiles_)) * tile_;
  const int64_t row = geometry_.width().output;
  TableRoom room;
  const float** table = room.or_else(taps_ * most, table_.in(scratch, worker));

  for (int64_t first = first_tile * tile_; first < end;) {
    int64_t count = std::min(most, end - first);
    if (geometry_.has_gaps()) count = std::min(count, row - first % row);
    if (whole_rows_) {
      fill_row_table(geometry_, operands.x, zeros_.data(), first, count, table,
                     pieces_.in(scratch, worker));
    } else if (packing_.inputs > 0) {
      fill_table(geometry_, operands.x, zeros_.data(), first, count, table);
    }
    run_block(operands, {table, count, Bands(geometry_, taps_, first, count, tile_),
                         geometry_.place(first) * packing_.groups * packing_.outputs,
                         column_split_.begin(columns), column_split_.end(columns)});
    first += count;
  }
}

void Product::run_block(const Operands& operands, const Block& block) const {
  const Packing& packing = packing_;
  const Destination& destination = operands.destination;
  const int64_t stride = packing.groups * packing.outputs * geometry_.width().step;
  const float* const packed_end =
      operands.packed + packing.groups * packing.inputs * packing.padded_outputs * packing.taps;
  const int64_t lanes = kernels_->lanes;

  for (int64_t panel = block.first_panel; panel < block.end_panel;) {
    const int64_t group = panel / group_panels_;
    const int64_t end_panel = std::min(block.end_panel, (group + 1) * group_panels_);
    const int64_t begin = (panel - group * group_panels_) * packing.panel;
    const int64_t end =
        std::min((end_panel - group * group_panels_) * packing.panel, packing.outputs);

    for (int64_t input = 0; input == 0 || input < packing.inputs; input += packing.chunk) {
      const int64_t depth = packing.chunk_depth(input);
      const bool last_chunk = input + depth == packing.inputs;
      for (int64_t output = begin; output < end; output += packing.panel) {
        const int64_t width = packing.panel_width(output);
        const int64_t floats = width * depth * packing.taps;
        const float* weights = operands.packed + packing.offset(group, input, output);
        const float* ahead = output + width >= end && !last_chunk
                                 ? operands.packed + packing.offset(group, input + depth, begin)
                                 : weights + floats;
        DotArgs args{
            .table = block.table,
            .table_stride = to_size(block.pixels),
            .offset = to_size(group * packing.inputs + input),
            .taps = to_size(depth == 0 ? 0 : taps_),
            .depth = to_size(whole_rows_ ? depth * geometry_.width().kernel : depth),
            .weights = weights,
            .ahead = ahead,
            .ahead_end = ahead + std::min<int64_t>(floats, packed_end - ahead),
            .last_columns = static_cast<int>(std::min(width, end - output) - (width - lanes)),
            .accumulate = input > 0,
            .finish = destination.finish(block.offset, stride, group * packing.outputs + output)};
        if (input > 0) args.finish.bias = nullptr;
        if (!last_chunk) {
          args.finish.residual = nullptr;
          args.finish.has_low = args.finish.has_high = false;
        }
        if (geometry_.pixels() == 1 && args.taps == 1 && output + kVectorPanels * width <= end) {
          kernels_->dot_vector[width / lanes - 1](args);
          output += (kVectorPanels - 1) * width;
        } else {
          multiply_bands(*kernels_, args, width / lanes, block.bands);
        }
      }
    }
    panel = end_panel;
  }

  const auto column = [&](int64_t panel) {
    return panel / group_panels_ * packing.outputs + panel % group_panels_ * packing.panel;
  };
  const int64_t begin = column(block.first_panel);
  destination.activate(*kernels_, block.offset + begin, stride, block.pixels,
                       column(block.end_panel) - begin);
}

// Tiles differ in height by one at most: 49 pixels are 4 tiles of 6 and 5 of 5. A tile of one pixel
// would have too few sums to keep the core busy.
void multiply_panel(const Kernels& kernels, DotArgs& args, int64_t vectors, int64_t pixels) {
  // In 32 bits, since small cores divide slowly.
  const auto count = static_cast<uint32_t>(pixels);
  const auto tallest = static_cast<uint32_t>(kernels.dot_pixels[vectors - 1]);
  const uint32_t tiles = (count + tallest - 1) / tallest;
  const uint32_t height = count / tiles;
  const uint32_t taller = count % tiles;
  const DotKernel* by_height = (args.steps ? kernels.dot_strided : kernels.dot)[vectors - 1];
  if (taller > 0) {
    args.tiles = taller;
    by_height[height](args);
    const size_t done = size_t{taller} * (height + 1);
    args.table += done;
    args.finish.out += done * args.finish.stride;
    if (args.finish.residual) args.finish.residual += done * args.finish.stride;
    const size_t fetched = taller * args.taps * args.depth * to_size(vectors * kernels.lanes) / 4;
    args.ahead += std::min(fetched, to_size(args.ahead_end - args.ahead));
  }
  args.tiles = tiles - taller;
  by_height[height - 1](args);
}

}  // namespace twite::cpu
