// A block of pixels is rounded one chunk of the depth at a time, into rows that every panel then
// passes over. A window is thereby unfolded, but only in cache, and one kernel serves all shapes.
//
// A result's terms are added in an order that its layer alone decides, however the work is cut.
#include "backends/cpu/half_product/layer.h"
#include "base/cpu.h"

namespace twite::cpu {
namespace {

// Weights up to this size stay in the level 1 cache, and so do the rows of a small block.
constexpr int64_t kSmallWeightBytes = 32 << 10;
constexpr int64_t kSmallBlockPixels = 48;
// With this many pixels to a block, fetching the weights costs next to nothing.
constexpr int64_t kMostBlockPixels = 256;
// The rows get one part in this many of the level 2 cache. The input that they are made from, the
// weights and the results pass through it too.
constexpr int64_t kCacheParts = 4;
constexpr int64_t kMostTableEntries = 4096;
// Rounding a block's input takes a few percent of the time that this many panels do.
constexpr int64_t kLeastPartPanels = 4;

Geometry geometry_of(const HalfLayer& layer, const BindContext& context) {
  if (layer.window) return flattened(window_geometry(*layer.window, context));
  return matrix_geometry(element_count(context.outputs[0]) / layer.outputs, layer.inputs);
}

void multiply_rows(const HalfKernels& half, HalfArgs args, int64_t vectors, int64_t pixels) {
  const EvenTiles tiles(pixels, half.pixels[vectors - 1]);
  if (tiles.taller > 0) {
    args.tiles = tiles.taller;
    half.multiply[vectors - 1][tiles.height](args);
    const size_t done = tiles.taller_pixels();
    args.rows += done * kHalfRow;
    args.finish.out += done * args.finish.stride;
    if (args.finish.residual) args.finish.residual += done * args.finish.stride;
    args.ahead += tiles.taller * args.depth * to_size(vectors * half.lanes) * sizeof(Half) / 4;
  }
  args.tiles = tiles.count - tiles.taller;
  half.multiply[vectors - 1][tiles.height - 1](args);
}

}  // namespace

struct HalfStep::Block {
  int64_t group;
  int64_t pixels;
  const float** table;
  Half* rows;
};

HalfStep::HalfStep(const HalfLayer& layer, const BindContext& context)
    : layer_(layer),
      geometry_(geometry_of(layer, context)),
      panels_(layer.panels()),
      chunk_(layer.chunk()),
      tile_(layer.half.pixels[panels_.end(0) - 1]),
      zeros_(layer.window ? to_size(geometry_.channels) : 0) {
  choose_blocks(context.threads);
  const int64_t pixels = std::min(pixel_split_.end(0) * tile_, geometry_.pixels());
  table_ = scratch_.add<const float*>(checked_mul(layer.taps, pixels), context.threads);
  rows_ = scratch_.add<Half>(pixels * kHalfRow, context.threads);
}

void HalfStep::choose_blocks(int threads) {
  const int64_t pixels = geometry_.pixels();
  const int64_t tiles = ceil_div(pixels, tile_);
  const int64_t halves = layer_.halves();
  constexpr auto kHalfBytes = int64_t{sizeof(Half)};
  const bool small = halves / layer_.groups <= kSmallWeightBytes / kHalfBytes;
  const int64_t most =
      std::min({static_cast<int64_t>(l2_cache_bytes()) / kCacheParts / (chunk_ * kHalfBytes),
                small ? kSmallBlockPixels : kMostBlockPixels, kMostTableEntries / layer_.taps});
  int64_t blocks = ceil_div(tiles, std::max<int64_t>(most / tile_, 1));

  // A multiply-add of a register's 16-bit floats takes about as long as an element of a simple
  // loop. So does each pair of weights' way from memory.
  const int64_t panels = layer_.groups * panels_.tasks;
  const int64_t panel_cost =
      checked_mul(halves / panels, ceil_div(pixels, layer_.kernels.lanes) + 1) / 2;
  const int64_t wanted =
      split_work(checked_mul(panels, tiles), panel_cost / tiles + 1, threads).tasks;
  const int64_t parts = ceil_div(wanted, layer_.groups);

  // Threads share whichever is larger, the weights or the rows, and each reads all of the other. As
  // each part of the columns rounds the input again, there are few of those.
  int64_t columns = 1;
  if (layer_.outputs > pixels && blocks < parts) {
    const int64_t few = std::max<int64_t>(threads, panels_.tasks / kLeastPartPanels);
    columns = std::min({panels_.tasks, ceil_div(parts, blocks), few});
    if (columns > threads) columns -= columns % threads;
  }
  if (wanted > 1 && columns < std::max(threads, 2)) {
    blocks = std::min(tiles, round_up(std::max(blocks, ceil_div(parts, columns)), threads));
  }
  pixel_split_ = {tiles, blocks};
  column_split_ = {panels_.tasks, columns};
  const int64_t all = layer_.groups * columns * blocks;
  tasks_ = {all, std::min(all, wanted == 1 ? 1 : wanted * kTasksPerThread)};
}

void HalfStep::run(const RunContext& context) const {
  tasks_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
    for (int64_t index = begin; index < end; ++index) run_block(context, index, worker);
  });
}

void HalfStep::round_chunk(const Block& block, int64_t first, int64_t steps) const {
  const int64_t inputs = layer_.inputs;
  const int64_t real = std::min(steps, layer_.depth() - first);
  int64_t tap = first / inputs;
  for (int64_t done = 0, input = first % inputs; done < real; ++tap, input = 0) {
    const int64_t length = std::min(inputs - input, real - done);
    layer_.half.round(block.table + tap * block.pixels, to_size(block.pixels),
                      to_size(block.group * inputs + input), to_size(length), block.rows + done);
    done += length;
  }
  for (int64_t p = 0; real < steps && p < block.pixels; ++p) {
    std::fill_n(block.rows + p * kHalfRow + real, kHalfSteps, Half{0});
  }
}

void HalfStep::run_block(const RunContext& context, int64_t index, int worker) const {
  const HalfLayer& layer = layer_;
  const int64_t lanes = layer.half.lanes;
  const int64_t group = index % layer.groups;
  const int64_t part = index / layer.groups % pixel_split_.tasks;
  const int64_t columns = index / layer.groups / pixel_split_.tasks;
  const int64_t first_pixel = pixel_split_.begin(part) * tile_;
  const int64_t pixels = std::min(pixel_split_.end(part) * tile_, geometry_.pixels()) - first_pixel;
  const int64_t first_panel = column_split_.begin(columns);
  const int64_t end_panel = column_split_.end(columns);
  const int64_t first_vector = panels_.begin(first_panel);

  TableRoom room;
  const Block block{group, pixels,
                    room.or_else(layer.taps * pixels, table_.in(context.scratch, worker)),
                    rows_.in(context.scratch, worker)};
  fill_table(geometry_, context.input<float>(0), zeros_.data(), first_pixel, pixels, block.table);

  const Destination destination = Destination::of(layer.epilogue, context);
  const int64_t stride = layer.groups * layer.outputs;
  const int64_t depth = layer.padded_depth();
  const Half* const weights = layer.weights->as<Half>();
  int64_t vector = first_vector;
  for (int64_t first = 0; first < depth; first += chunk_) {
    const int64_t steps = std::min(chunk_, depth - first);
    const int64_t next_steps = std::min(chunk_, depth - first - steps);
    round_chunk(block, first, steps);
    const Half* panel_weights = weights + layer.offset(group, first, steps, first_vector);
    vector = first_vector;
    for (int64_t panel = first_panel; panel < end_panel; ++panel) {
      const int64_t vectors = panels_.end(panel) - vector;
      const int64_t halves = vectors * lanes * steps;
      const auto ahead = reinterpret_cast<uintptr_t>(
          panel + 1 < end_panel || next_steps == 0
              ? panel_weights + halves
              : weights + layer.offset(group, first + steps, next_steps, first_vector));
      const HalfArgs args{
          .rows = block.rows,
          .depth = to_size(steps),
          .weights = panel_weights,
          .ahead = ahead,
          .ahead_end = ahead + to_size(halves) * sizeof(Half),
          .columns = to_size(std::min(vectors * lanes, layer.outputs - vector * lanes)),
          .accumulate = first > 0,
          .finish = destination.finish_of_chunk(first_pixel * stride, stride,
                                                group * layer.outputs + vector * lanes, first == 0,
                                                next_steps == 0)};
      multiply_rows(layer.half, args, vectors, pixels);
      panel_weights += halves;
      vector += vectors;
    }
  }
  const int64_t begin = first_vector * lanes;
  destination.activate(layer.kernels, first_pixel * stride + group * layer.outputs + begin, stride,
                       pixels, std::min(vector * lanes, layer.outputs) - begin);
}

}  // namespace twite::cpu
