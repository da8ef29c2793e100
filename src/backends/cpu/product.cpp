#include "backends/cpu/product.h"

#include "backends/cpu/bands.h"
#include "base/cpu.h"

namespace twite::cpu {
namespace {

// Weights up to this size stay in the level 1 cache, so blocks can be small and output sequential.
constexpr int64_t kSmallWeightBytes = 24 << 10;
constexpr int64_t kSmallBlockPixels = 96;
// With this many pixels to a block, fetching the weights costs next to nothing.
constexpr int64_t kMostBlockPixels = 256;
// A block's pixels get one part in this many of the level 2 cache. The weights and the results pass
// through it too, and rows that lie a power of two apart reach only some of its sets.
constexpr int64_t kCacheParts = 3;

// A block's pixels stay in the level 2 cache while every panel of a chunk passes over them, so the
// weights come from memory once for each block.
int64_t block_pixels(const Packing& packing, const BlockTables& tables) {
  const auto& axes = tables.geometry().axes;
  const int64_t spread = std::min(axes[2].stride * axes[1].stride, packing.taps);
  const int64_t pixel_bytes =
      std::max<int64_t>(spread * packing.chunk_depth(0), 1) * int64_t{sizeof(float)};
  const bool small =
      tables.has_whole_rows() || checked_mul(packing.floats(), sizeof(float)) <= kSmallWeightBytes;
  return std::min(static_cast<int64_t>(l2_cache_bytes()) / kCacheParts / pixel_bytes,
                  small ? kSmallBlockPixels : kMostBlockPixels);
}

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
                 int threads, ScratchLayout& scratch, int64_t pitch)
    : kernels_(&kernels),
      packing_(packing),
      pitch_(pitch != 0 ? pitch : packing.groups * packing.outputs),
      tables_(packing, geometry),
      tile_(kernels.dot_pixels[packing.panel / kernels.lanes - 1]),
      cuts_(packing, tables_, kernels.lanes, tile_, block_pixels(packing, tables_), threads) {
  tables_.reserve(cuts_.block_pixels(), threads, scratch);
}

void Product::run(const Operands& operands, const Scratch& scratch, Team& team) const {
  const Geometry& geometry = tables_.geometry();
  team.parallel_for(cuts_.tasks(), [&](int64_t task, int worker) {
    TableRoom room;
    cuts_.for_blocks(task, [&](int64_t first, int64_t count) {
      run_block(operands,
                {tables_.fill(operands.x, first, count, room, scratch, worker), count,
                 Bands(geometry, tables_.taps(), first, count, tile_),
                 geometry.place(first) * pitch_, cuts_.first_panel(task), cuts_.end_panel(task)});
    });
  });
}

void Product::run_block(const Operands& operands, const Block& block) const {
  const Packing& packing = packing_;
  const Geometry& geometry = tables_.geometry();
  const int64_t group_panels = ceil_div(packing.outputs, packing.panel);
  const Destination& destination = operands.destination;
  const int64_t stride = pitch_ * geometry.width().step;
  const float* const packed_end =
      operands.packed + packing.groups * packing.inputs * packing.padded_outputs * packing.taps;
  const int64_t lanes = kernels_->lanes;

  for (int64_t panel = block.first_panel; panel < block.end_panel;) {
    const int64_t group = panel / group_panels;
    const int64_t end_panel = std::min(block.end_panel, (group + 1) * group_panels);
    const int64_t begin = (panel - group * group_panels) * packing.panel;
    const int64_t end =
        std::min((end_panel - group * group_panels) * packing.panel, packing.outputs);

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
            .taps = to_size(depth == 0 ? 0 : tables_.taps()),
            .depth = to_size(tables_.tap_depth(depth)),
            .weights = weights,
            .ahead = ahead,
            .ahead_end = ahead + std::min<int64_t>(floats, packed_end - ahead),
            .last_columns = static_cast<int>(std::min(width, end - output) - (width - lanes)),
            .accumulate = input > 0,
            .finish = destination.finish_of_chunk(
                block.offset, stride, group * packing.outputs + output, input == 0, last_chunk)};
        if (geometry.pixels() == 1 && args.taps == 1 && output + kVectorPanels * width <= end) {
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
    return panel / group_panels * packing.outputs + panel % group_panels * packing.panel;
  };
  const int64_t begin = column(block.first_panel);
  destination.activate(*kernels_, block.offset + begin, stride, block.pixels,
                       column(block.end_panel) - begin);
}

void multiply_panel(const Kernels& kernels, DotArgs& args, int64_t vectors, int64_t pixels) {
  const EvenTiles tiles(pixels, kernels.dot_pixels[vectors - 1]);
  const DotKernel* by_height = (args.steps ? kernels.dot_strided : kernels.dot)[vectors - 1];
  if (tiles.taller > 0) {
    args.tiles = tiles.taller;
    by_height[tiles.height](args);
    const size_t done = tiles.taller_pixels();
    args.table += done;
    args.finish.out += done * args.finish.stride;
    if (args.finish.residual) args.finish.residual += done * args.finish.stride;
    const size_t fetched =
        tiles.taller * args.taps * args.depth * to_size(vectors * kernels.lanes) / 4;
    args.ahead += std::min(fetched, to_size(args.ahead_end - args.ahead));
  }
  args.tiles = tiles.count - tiles.taller;
  by_height[tiles.height - 1](args);
}

}  // namespace twite::cpu
