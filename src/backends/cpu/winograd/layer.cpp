#include "backends/cpu/winograd/layer.h"

#include <cmath>

#include "base/cpu.h"

namespace twite::cpu {
namespace {

// With this many register tiles to a block, fetching the weights costs next to nothing.
constexpr int64_t kMostBlockTiles = 4;
// A block's terms get one part in this many of the level 2 cache.
constexpr int64_t kTermCacheParts = 3;

}  // namespace

struct WinogradStep::Block {
  float* terms;
  float* sums;  // Of one register tile, and before that room for a copy of a patch.
  int64_t patches;
  std::array<PatchTarget, kMostBlockTiles * kMaxDotPixels> targets;
  // For each patch, a bit for each result whose window covers a NaN or an infinity.
  std::array<uint32_t, kMostBlockTiles * kMaxDotPixels> spoiled;
};

WinogradStep::WinogradStep(const WinogradLayer& layer, const BindContext& context)
    : layer_(layer),
      geometry_(window_geometry(layer.window, context)),
      down_(ceil_div(geometry_.axes[1].output, kPatchOutputs)),
      across_(ceil_div(geometry_.width().output, kPatchOutputs)),
      // One line more, so that the patches of a tile meet different sets of the cache.
      patch_stride_(kPatchTerms * layer.depth() + int64_t{kAlignment / sizeof(float)}),
      zeros_(to_size(kPatchInputs * layer.inputs)) {
  const int threads = context.threads;
  const int64_t patches = geometry_.batch * down_ * across_;
  const int64_t tile = layer.tile();
  const int64_t tiles = ceil_div(patches, tile);
  const int64_t room = static_cast<int64_t>(l2_cache_bytes() / sizeof(float)) / kTermCacheParts;
  // Weights that stay in the cache need no more than one tile to a block.
  if (layer.floats() > room) {
    block_tiles_ =
        std::clamp<int64_t>(room / (tile * patch_stride_), 1, std::min(kMostBlockTiles, tiles));
  }

  // Threads share the tiles. With fewer tiles than threads they share the panels too, though each
  // then transforms the same patches.
  const int64_t panels = layer.panels();
  const int64_t panel_cost = tile * layer.floats() / layer.kernels.lanes / panels;
  const int64_t tasks = split_work(tiles * panels, panel_cost, threads).tasks;
  const int64_t workers = std::min<int64_t>(tasks, threads);
  tiles_ = {patches, tiles < workers ? tiles : std::min(round_up(tiles, workers), patches)};
  const int64_t blocks = round_up(ceil_div(tiles_.tasks, block_tiles_), workers);
  tile_split_ = {tiles_.tasks, std::min({tasks, blocks, tiles_.tasks})};
  panel_split_ = {panels, std::clamp<int64_t>(workers / tiles, 1, panels)};

  terms_ = scratch_.add<float>(block_tiles_ * tile * patch_stride_, threads);
  sums_ = scratch_.add<float>(kPatchTerms * std::max(tile * layer.panel(), layer.inputs), threads);
}

void WinogradStep::run(const RunContext& context) const {
  const Destination destination = Destination::of(layer_.epilogue, context);
  context.team.parallel_for(tile_split_.tasks * panel_split_.tasks, [&](int64_t task, int worker) {
    const int64_t part = task / panel_split_.tasks;
    const int64_t panels = task % panel_split_.tasks;
    const int64_t begin = panel_split_.begin(panels) * layer_.panel();
    const int64_t end = std::min(panel_split_.end(panels) * layer_.panel(), layer_.outputs);
    const int64_t first_tile = tile_split_.begin(part);
    const int64_t tiles = tile_split_.end(part) - first_tile;
    const Split blocks{tiles, ceil_div(tiles, block_tiles_)};
    Block block{terms_.in(context.scratch, worker), sums_.in(context.scratch, worker)};
    for (int64_t i = 0; i < blocks.tasks; ++i) {
      const int64_t first = tiles_.begin(first_tile + blocks.begin(i));
      block.patches = tiles_.begin(first_tile + blocks.end(i)) - first;
      transform(context.input<float>(0), first, block);
      for (int64_t output = begin; output < end; output += layer_.panel()) {
        multiply(block, output, destination);
      }
      finish(block, begin, end, destination);
    }
  });
}

// Makes the terms of the block's patches, from patch `first` on, and notes where their results go.
void WinogradStep::transform(const float* image, int64_t first, Block& block) const {
  const Geometry::Axis& height = geometry_.axes[1];
  const Geometry::Axis& width = geometry_.width();
  const int64_t depth = layer_.depth();
  int64_t x = first % across_ * kPatchOutputs;
  int64_t y = first / across_ % down_ * kPatchOutputs;
  int64_t n = first / across_ / down_;
  const auto up_to = [](int most, int64_t count) {
    return static_cast<int>(std::clamp<int64_t>(count, 0, most));
  };
  for (int64_t p = 0; p < block.patches; ++p) {
    const int64_t left = width.source(x, 0);
    PatchSource source{.first = up_to(kPatchInputs, -left),
                       .end = up_to(kPatchInputs, width.input - left)};
    for (int i = 0; i < kPatchInputs; ++i) {
      const int64_t row = height.source(y, i);
      source.rows[i] = zeros_.data();
      if (!height.inside(row) || source.first == source.end) continue;
      const int64_t pixel = (n * height.input + row) * width.input + left + source.first;
      source.rows[i] = image + pixel * layer_.inputs;
    }
    float* terms = block.terms + p * patch_stride_;
    const bool finite =
        layer_.winograd.transform_patch(source, to_size(layer_.inputs), to_size(depth), terms);
    block.spoiled[to_size(p)] = finite ? 0 : transform_finite(source, block.sums, terms);
    block.targets[to_size(p)] = {
        to_size(((n * height.output + y) * width.output + x) * layer_.outputs),
        up_to(kPatchOutputs, height.output - y), up_to(kPatchOutputs, width.output - x)};

    x += kPatchOutputs;
    if (x < width.output) continue;
    x = 0;
    y += kPatchOutputs;
    if (y < height.output) continue;
    y = 0;
    ++n;
  }
}

// A NaN or an infinity would spread over the whole patch. This makes the terms with zeros in their
// place, and gives the results that should have met one.
uint32_t WinogradStep::transform_finite(const PatchSource& source, float* room,
                                        float* terms) const {
  // A pixel is in the windows of the results up to two before it.
  const auto covering = [](int i) { return 0b111U << i >> 2 & 0b1111U; };
  PatchSource copy = source;
  uint32_t spoiled = 0;
  for (int y = 0; y < kPatchInputs; ++y) {
    const float* from = source.rows[y];
    copy.rows[y] = room;
    uint32_t columns = 0;
    for (int x = source.first; x < source.end; ++x) {
      for (int64_t c = 0; c < layer_.inputs; ++c, ++from) {
        if (!std::isfinite(*from)) columns |= covering(x);
        *room++ = std::isfinite(*from) ? *from : 0;
      }
    }
    for (int row = 0; row < kPatchOutputs; ++row) {
      if ((covering(y) >> row & 1U) != 0) spoiled |= columns << row * kPatchOutputs;
    }
  }
  layer_.winograd.transform_patch(copy, to_size(layer_.inputs), to_size(layer_.depth()), terms);
  return spoiled;
}

// Computes the results of the panel that starts at `output`, in tiles of nearly equal height.
void WinogradStep::multiply(const Block& block, int64_t output,
                            const Destination& destination) const {
  const int64_t width = layer_.panel_width(output);
  const int64_t vectors = width / layer_.kernels.lanes;
  const float* weights = layer_.terms->as<float>() + layer_.offset(output);
  const Finish finish = destination.finish(0, layer_.outputs, output);
  int64_t tiles = ceil_div(block.patches, layer_.kernels.dot_pixels[vectors - 1]);
  for (int64_t first = 0; tiles > 0; --tiles) {
    const int64_t patches = (block.patches - first) / tiles;
    layer_.winograd.multiply[vectors - 1][patches - 1](
        block.terms + first * patch_stride_, to_size(patch_stride_), to_size(layer_.depth()),
        weights, block.sums);
    layer_.winograd.finish_patches(block.sums, to_size(width),
                                   to_size(std::min(width, layer_.outputs - output)),
                                   &block.targets[to_size(first)], to_size(patches),
                                   to_size(geometry_.width().output * layer_.outputs), finish);
    first += patches;
  }
}

// Does what the kernels leave undone, for the outputs from `begin` to `end`.
void WinogradStep::finish(const Block& block, int64_t begin, int64_t end,
                          const Destination& destination) const {
  const int64_t row = geometry_.width().output * layer_.outputs;
  for (int64_t p = 0; p < block.patches; ++p) {
    const PatchTarget& target = block.targets[to_size(p)];
    const uint32_t spoiled = block.spoiled[to_size(p)];
    for (int y = 0; y < target.rows; ++y) {
      const int64_t first = static_cast<int64_t>(target.offset) + y * row + begin;
      for (int x = 0; spoiled != 0 && x < target.columns; ++x) {
        if ((spoiled >> (y * kPatchOutputs + x) & 1U) == 0) continue;
        std::fill_n(destination.out + first + x * layer_.outputs, end - begin,
                    std::numeric_limits<float>::quiet_NaN());
      }
      destination.activate(layer_.kernels, first, layer_.outputs, target.columns, end - begin);
    }
  }
}

}  // namespace twite::cpu
