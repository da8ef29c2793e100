#include "backends/cpu/paired/layer.h"

#include "base/cpu.h"

namespace twite::cpu {
namespace {

Geometry paired_geometry(const PairedLayer& layer, const BindContext& context) {
  if (layer.window) return window_geometry(*layer.window, context);
  return matrix_geometry(element_count(context.outputs[0]) / layer.packing.outputs,
                         layer.packing.inputs);
}

// A block's pixels stay in the level 2 cache, beside two panels and the results.
int64_t paired_block_pixels(const Packing& packing) {
  constexpr int64_t kPixelCacheParts = 3;
  constexpr int64_t kMostPairedPixels = 256;
  const int64_t pixel_bytes = packing.chunk_depth(0) * packing.taps * int64_t{sizeof(float)};
  return std::min(static_cast<int64_t>(l2_cache_bytes()) / kPixelCacheParts / pixel_bytes,
                  kMostPairedPixels);
}

}  // namespace

PairedStep::PairedStep(const PairedLayer& layer, const BindContext& context)
    : layer_(layer),
      pitch_(context.result_pitch()),
      tables_(layer.packing, paired_geometry(layer, context)),
      cuts_(layer.packing, tables_, kPairedLanes, kPairedTile, paired_block_pixels(layer.packing),
            context.threads, true) {
  const int threads = context.threads;
  const int64_t pixels = cuts_.block_pixels();
  const int64_t steps = layer.packing.chunk_depth(0) * layer.packing.taps;
  tables_.reserve(pixels, threads, scratch_);
  lines_ = scratch_.add<float>(ceil_div(steps, kPairedLine) * (pixels + 1) * kPairedLine, threads);
  of_pixels_ = scratch_.add<float>(2 * pixels, threads);
  room_ = scratch_.add<float>(tables_.taps() > 1 ? kPairedTile * steps : 0, threads);
}

void PairedStep::run(const RunContext& context) const {
  context.team.parallel_for(cuts_.tasks(), [&](int64_t task, int worker) {
    const int64_t begin = cuts_.first_panel(task) * kPairedPanel;
    const int64_t end = std::min(cuts_.end_panel(task) * kPairedPanel, layer_.packing.outputs);
    cuts_.for_blocks(task, [&](int64_t first, int64_t count) {
      run_block(context, first, count, begin, end, worker);
    });
  });
}

// Does `count` pixels from `first` on, for the outputs from `begin` to `end`.
void PairedStep::run_block(const RunContext& context, int64_t first, int64_t count, int64_t begin,
                           int64_t end, int worker) const {
  const Packing& packing = layer_.packing;
  const Destination destination = Destination::of(layer_.epilogue, context);
  const float* x = context.input<float>(0);
  const float* packed = layer_.weights->as<float>();
  TableRoom room;
  const float* const* table = tables_.fill(x, first, count, room, context.scratch, worker);
  float* of_pixels = of_pixels_.in(context.scratch, worker);
  // An odd number of pixels apart, so that a tile's lines meet different sets of the cache.
  const PairedPixels pixels{lines_.in(context.scratch, worker), to_size((count | 1) * kPairedLine),
                            of_pixels, of_pixels + count};

  for (int64_t input = 0; input < packing.inputs; input += packing.chunk) {
    const int64_t depth = packing.chunk_depth(input);
    const int64_t next_input = (input + depth) % packing.inputs;
    const PairedScales<const float> scales = layer_.scales(packed, input);
    layer_.paired.prepare({table, to_size(count), to_size(input), to_size(tables_.taps()),
                           to_size(tables_.tap_depth(depth)), to_size(count), scales.steps,
                           room_.in(context.scratch, worker)},
                          pixels);
    if (tables_.geometry().pixels() == 1) {
      multiply_lone(pixels, input, begin, end, destination);
      continue;
    }
    for (int64_t output = begin; output < end; output += kPairedPanel) {
      const int64_t width = packing.panel_width(output);
      const int64_t ahead = output + width < end ? packing.offset(0, input, output + width)
                                                 : packing.offset(0, next_input, begin);
      multiply(
          {.pixels = pixels,
           .steps = to_size(depth * packing.taps),
           .weights = packed + packing.offset(0, input, output),
           .column_scales = scales.columns + output,
           .column_sums = scales.pair_sums + output,
           .last_columns = static_cast<int>(std::min(width, end - output) - (width - kPairedLanes)),
           .accumulate = input > 0,
           .finish = destination.finish_of_chunk(first * pitch_, pitch_, output, input == 0,
                                                 next_input == 0),
           .ahead = reinterpret_cast<uintptr_t>(packed + ahead)},
          width / kPairedLanes, count);
    }
  }
  destination.activate(layer_.kernels, first * pitch_ + begin, pitch_, count, end - begin);
}

// Together, the tiles fetch the next panel.
void PairedStep::multiply(PairedProduct args, int64_t vectors, int64_t pixels) const {
  const EvenTiles tiles(pixels, kPairedTile);
  args.ahead_step =
      std::min(3 * kPairedPanel * sizeof(float) / tiles.count + 1, kPairedLanes * sizeof(float));
  const auto& by_height = layer_.paired.multiply[vectors - 1];
  if (tiles.taller > 0) {
    args.tiles = tiles.taller;
    by_height[tiles.height](args);
    const size_t done = tiles.taller_pixels();
    args.pixels.lines += done * kPairedLine;
    args.pixels.scales += done;
    args.pixels.pair_sums += done;
    args.finish.out += done * args.finish.stride;
    if (args.finish.residual) args.finish.residual += done * args.finish.stride;
    args.ahead += tiles.taller * (args.steps / 3) * args.ahead_step;
  }
  args.tiles = tiles.count - tiles.taller;
  by_height[tiles.height - 1](args);
}

// A lone pixel is bound by memory, which the plain kernels read fastest. Its lines are one run.
void PairedStep::multiply_lone(const PairedPixels& pixel, int64_t input, int64_t begin, int64_t end,
                               const Destination& destination) const {
  const Packing& packing = layer_.packing;
  const int64_t depth = packing.chunk_depth(input);
  const float* packed = layer_.weights->as<float>();
  const float* scales = layer_.scales(packed, input).columns;
  std::array<float, size_t{kVectorPanels} * kPairedPanel> sums;
  for (int64_t output = begin; output < end;) {
    const bool several = output + std::ssize(sums) <= end;
    const int64_t width = several ? std::ssize(sums) : packing.panel_width(output);
    const DotKernel kernel = several ? layer_.kernels.dot_vector[kPairedPanel / kPairedLanes - 1]
                                     : layer_.kernels.dot[width / kPairedLanes - 1][0];
    const float* row = pixel.lines;
    kernel({.table = &row,
            .taps = 1,
            .depth = to_size(depth * packing.taps),
            .weights = packed + packing.offset(0, input, output),
            .tiles = 1,
            .last_columns = kPairedLanes,
            .finish = {.out = sums.data(), .stride = to_size(width)}});
    const Finish finish =
        destination.finish_of_chunk(0, pitch_, output, input == 0, input + depth == packing.inputs);
    for (int64_t c = 0; c < std::min(width, end - output); ++c) {
      float sum = sums[to_size(c)] * scales[output + c] * pixel.scales[0];
      if (finish.bias != nullptr) sum += finish.bias[c];
      if (input > 0) sum += finish.out[c];
      if (finish.residual != nullptr) sum += finish.residual[c];
      if (finish.has_low) sum = std::max(sum, finish.low);
      finish.out[c] = finish.has_high ? std::min(sum, finish.high) : sum;
    }
    output += width;
  }
}

}  // namespace twite::cpu
