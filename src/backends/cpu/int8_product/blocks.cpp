#include "backends/cpu/int8_product/blocks.h"

#include <bit>
#include <cstring>

namespace twite::cpu::int8_product {
namespace {

// It takes this much to pay for centering a panel, and for sums that are not in registers.
constexpr int64_t kLeastCenteredPixels = 16;
constexpr int64_t kLeastCenteredDepth = 3 * kCenteredDepth;

// In units of what a doubled tile saves on a double step, the search for overflows costs about 1.
// Each that it finds costs 50, and 12 more for each panel.
size_t rarity_for(int64_t panels, int64_t pixels, int64_t run_depth) {
  constexpr int64_t kLeastRunWork = 768;  // Which pays for starting on a run.
  if (panels < 4 || pixels < kLeastPairedPixels || run_depth < 2 * int64_t{kDoubledDepth} ||
      panels * run_depth < kLeastRunWork) {
    return 0;
  }
  return to_size((50 + 12 * panels) / (panels - 1));
}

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
  int16_t* wide_panel;  // Or the centers.
  uint32_t* sums;
  uint32_t* x_zeros;
  float* scales;
  Overflows overflows;
};

struct Blocks::Panel {
  int64_t column;  // Among the padded columns of all groups.
  size_t width;
  size_t outputs;
  size_t vectors;
  bool stores;  // Whether the tiles write to the result itself.
  bool centered;
  bool doubled;
};

// Some of a block's pixels, whose results are evenly spaced from `place` on.
struct Blocks::Run {
  size_t first;
  size_t count;
  int64_t place;
  size_t stride;
};

Blocks::Blocks(const Table& table, const Kernels& kernels, const Panels& panels,
               const Requantization& requantization, const Geometry& geometry, int64_t pitch,
               int threads, ScratchLayout& scratch)
    : table_(&table),
      kernels_(&kernels),
      panels_(&panels),
      requantization_(&requantization),
      geometry_(flattened(geometry)),
      pitch_(pitch),
      cuts_(table, panels.layout(), geometry_, threads, !requantization.ending.is_bytes()) {
  const PanelLayout& layout = panels.layout();
  const int64_t pixels = cuts_.rows() * cuts_.columns();
  paired_ = table.widen != nullptr && pixels >= kLeastPairedPixels;
  centers_ = table.center != nullptr && pixels >= kLeastCenteredPixels &&
             layout.run_depth >= kLeastCenteredDepth;
  // The next panel comes in step by step, while the tallest tiles pass over this one.
  const int64_t tiles =
      std::max<int64_t>(pixels / static_cast<int64_t>(table.tallest(layout.panel)), 1);
  ahead_step_ = std::min(to_size(ceil_div(layout.panel * table.long_step, tiles)), kAlignment);
  ahead_for_pixel_ = to_size(layout.panel * layout.depth() / pixels);
  const bool as_is = !table.widens && requantization.flip == 0 && requantization.term_factor == 0;
  strip_ = Strip(table, layout, geometry_, cuts_.rows(), cuts_.columns(), as_is);
  strip_room_ = scratch.add<std::byte>(strip_.bytes(), threads);
  terms_ = scratch.add<uint32_t>(round_up(pixels, kTermPixels), threads);
  const int64_t centers = centers_ ? 2 * (layout.depth() / kCenteredDepth + 1) : 0;
  wide_panel_ = scratch.add<int16_t>(layout.panel * (paired_ ? layout.depth() : centers), threads);
  sums_ = scratch.add<uint32_t>(std::min(pixels, kWaitingPixels) * layout.panel, threads);
  x_zeros_ = scratch.add<uint32_t>(pixels, threads);
  scales_ = scratch.add<float>(pixels, threads);
  if (table.find_overflows == nullptr || layout.groups > 1) return;
  rarity_ = rarity_for(cuts_.end_panel(0), pixels, layout.run_depth);
  if (rarity_ == 0) return;
  const int64_t steps = layout.depth() / int64_t{kDoubledDepth};
  overflows_ = scratch.add<Overflow>(steps * (pixels / static_cast<int64_t>(rarity_) + 2), threads);
  slots_ = scratch.add<uint32_t>(pixels, threads);
  mended_ = scratch.add<uint32_t>((pixels + 1) * kDoubledColumns, threads);
}

void Blocks::run(const Operands& operands, const Scratch& scratch, Team& team) const {
  team.parallel_for(cuts_.tasks(), [&](int64_t index, int worker) {
    const Task task{operands,
                    cuts_.first_panel(index),
                    cuts_.end_panel(index),
                    strip_room_.in(scratch, worker),
                    terms_.in(scratch, worker),
                    wide_panel_.in(scratch, worker),
                    sums_.in(scratch, worker),
                    x_zeros_.in(scratch, worker),
                    scales_.in(scratch, worker),
                    {overflows_.in(scratch, worker), 0, slots_.in(scratch, worker),
                     mended_.in(scratch, worker)}};
    cuts_.for_blocks(index, [&](const Block& block) { run_block(task, block); });
  });
}

// Gives each pixel its scale and zero point. Where there is padding, they all have the same.
uint8_t Blocks::spread_grids(const Task& task, int64_t first_pixel, size_t pixels) const {
  const InputGrids& grids = task.operands.grids;
  const int64_t place = geometry_.place(first_pixel);
  int64_t entry = place / grids.each % grids.count;
  int64_t left = grids.each - place % grids.each;
  const uint8_t padding = grids.zero_points[entry];
  for (size_t p = 0; p < pixels; ++p) {
    task.scales[p] = grids.scales[entry];
    task.x_zeros[p] = requantization_->element(grids.zero_points[entry]);
    if (--left > 0) continue;
    left = grids.each;
    if (++entry == grids.count) entry = 0;
  }
  return padding;
}

void Blocks::run_block(const Task& task, const Block& block) const {
  const Table& table = *table_;
  const PanelLayout& layout = panels_->layout();
  const Requantization& requantization = *requantization_;
  const auto& [depth, height, width] = geometry_.axes;
  const size_t pixels = to_size(block.rows * block.columns);
  const int64_t first_pixel =
      ((block.image * depth.output + block.z) * height.output + block.y) * width.output + block.x;
  const uint8_t padding = task.operands.grids.scales != nullptr
                              ? spread_grids(task, first_pixel, pixels)
                              : requantization.padding;
  Windows windows = strip_.make(block, task.operands.x, requantization.flip, padding, task.strip);
  const auto* const elements = static_cast<const std::byte*>(windows.elements);
  const int64_t group_bytes = layout.runs > 0 ? layout.inputs * (table.widens ? 2 : 1) : 0;

  // The results of a transposed convolution's phase are evenly spaced only along a row.
  const auto for_runs = [&, row = width.output, step = width.step](int64_t output,
                                                                   const auto& body) {
    const size_t length = geometry_.has_gaps() ? to_size(block.columns) : pixels;
    int64_t pixel = first_pixel;
    for (size_t first = 0; first < pixels; first += length, pixel += row) {
      body(Run{first, length, geometry_.place(pixel) * pitch_ + output, to_size(pitch_ * step)});
    }
  };

  Overflows overflows = task.overflows;
  const bool doubles = rarity_ != 0 && table.find_overflows(windows, pixels, rarity_, overflows);

  int64_t group = task.first_panel / layout.group_panels;
  int64_t output = task.first_panel % layout.group_panels * layout.panel;
  const int64_t first_output = group * layout.outputs + output;
  for (int64_t i = task.first_panel; i < task.end_panel; ++i) {
    if (i == task.first_panel || output == 0) {
      windows.elements = elements + group * group_bytes;
      const uint32_t factor = paired_ ? ~uint32_t{0} : requantization.term_factor;
      if (factor != 0) table.terms(windows, pixels, factor, task.terms);
    }
    Panel panel{.column = group * layout.padded_outputs + output,
                .width = to_size(layout.panel_width(output)),
                .outputs = to_size(std::min(layout.panel, layout.outputs - output))};
    panel.vectors = panel.width >> std::countr_zero(static_cast<unsigned>(table.lanes));
    panel.stores = requantization.in_registers && (table.masks || panel.outputs == panel.width);
    if (paired_) {
      table.widen(panels_->weights(panel.column), panels_->zeros(panel.column), panel.vectors,
                  to_size(layout.depth()), task.wide_panel);
    }
    panel.doubled = doubles;
    if (doubles) {
      table.mend(overflows, panels_->weights(panel.column), panel.vectors,
                 &requantization.starts[to_size(panel.column)]);
    }
    panel.centered = centers_ && !doubles &&
                     table.center(panels_->weights(panel.column), panel.vectors,
                                  to_size(layout.runs), to_size(layout.run_depth), task.wide_panel);
    for_runs(group * layout.outputs + output, [&](const Run& run) {
      if (panel.stores) {
        multiply(task, panel, windows, run);
        return;
      }
      for (size_t done = 0; done < run.count; done += kWaitingPixels) {
        const Run part{run.first + done, std::min<size_t>(run.count - done, kWaitingPixels),
                       run.place + static_cast<int64_t>(done * run.stride), run.stride};
        multiply(task, panel, windows, part);
        finish(task, panel, part);
      }
    });
    output += layout.panel;
    if (output < layout.outputs) continue;
    output = 0;
    ++group;
  }

  if (requantization.ending.kind != Ending::Kind::kFloats) return;
  for_runs(first_output, [&](const Run& run) {
    task.operands.floats.activate(*kernels_, run.place, static_cast<int64_t>(run.stride),
                                  static_cast<int64_t>(run.count),
                                  group * layout.outputs + output - first_output);
  });
}

void Blocks::multiply(const Task& task, const Panel& panel, Windows windows, const Run& run) const {
  const Requantization& requantization = *requantization_;
  const size_t column = to_size(panel.column);
  windows.pixels += run.first;
  TileArgs args{
      .windows = windows,
      .zeros = panels_->zeros(panel.column),
      .multipliers = requantization.in_registers ? &requantization.multipliers[column] : nullptr,
      .offsets = requantization.has_offsets ? &requantization.offsets[column] : nullptr,
      .narrowing = requantization.ending.narrowing,
      .out = panel.stores ? task.operands.bytes + run.place
                          : static_cast<uint8_t*>(static_cast<void*>(task.sums)),
      .out_stride = panel.stores ? run.stride : panel.width * (requantization.in_registers ? 1 : 4),
      .mask = ~uint64_t{0} >> (64 - panel.outputs),
      .ahead = std::bit_cast<uintptr_t>(panels_->weights(panel.column + panel.width)) +
               run.first * ahead_for_pixel_,
      .ahead_step = ahead_step_};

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
  const bool adds_terms = requantization.term_factor != 0 && requantization.weight_zeros.empty();
  args.terms = adds_terms ? task.terms + run.first : nullptr;
  if (panel.doubled) {
    args.starts = task.overflows.starts;
    args.slots = task.overflows.slots + run.first;
    args.ahead_step = 2 * ahead_step_;
    use(table_->doubled[panel.vectors - 1]);
    args.ahead_step = ahead_step_;
  }
  args.starts = &requantization.starts[column];
  if (panel.centered) {
    args.centers = task.wide_panel;
    use(table_->centered[panel.vectors - 1]);
  }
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
                  .ending = requantization.ending,
                  .out = operands.bytes + run.place * requantization.ending.bytes(),
                  .out_stride = run.stride});
}

}  // namespace twite::cpu::int8_product
