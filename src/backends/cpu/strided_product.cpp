#include "backends/cpu/strided_product.h"

#include "backends/cpu/product.h"
#include "base/cpu.h"

namespace twite::cpu {
namespace {

// A panel takes half of the level 1 cache, unless that would pass over the result too often.
constexpr int64_t kPanelFloats = 4096;
constexpr int64_t kLeastChunk = 128;
constexpr int64_t kMostChunk = 256;
// A block's part of `a` gets one part in this many of the level 2 cache.
constexpr int64_t kBlockCacheParts = 3;
constexpr int64_t kMostBlockRows = 256;
// All panels of a `b` up to this size stay in cache, so blocks can be small and output sequential.
constexpr int64_t kKeptFloats = 8192;
constexpr int64_t kKeptBlockRows = 96;
// Up to this many rows, sums along the columns of `b` are cheaper than turning it.
constexpr int64_t kFewRows = 4;
// Those rows all meet this much of `b` before the next part is read.
constexpr int64_t kFewRowsFloats = 4096;
// Packing a panel that is not turned pays from this many tiles on, if its rows lie far apart.
constexpr int64_t kTilesToPack = 4;
constexpr int64_t kNearFloats = 4096;
// A slice's sums are long enough to hide adding it to the others, and all slices are small.
constexpr int64_t kLeastSliceSteps = 2048;
constexpr int64_t kMostSlices = 16;
constexpr int64_t kMostSliceFloats = int64_t{1} << 17;
// Rows that lie a multiple of this apart are copied, if there are this many columns to repay it,
// and they reach over this many floats.
constexpr int64_t kCrowdingStride = 256;
constexpr int64_t kColumnsToCopy = 256;
constexpr int64_t kCrowdedFloats = 16384;
// An operand up to this size is likely to be in cache, where fetching it ahead only costs time.
constexpr int64_t kCachedFloats = int64_t{1} << 18;
// Rows up to this length that meet one panel are a single stream, which the core fetches by itself.
constexpr int64_t kStreamedSteps = 64;
// Where both operands stream past a small result, short chunks keep their lines in the level 1
// cache.
constexpr int64_t kStreamedChunk = 64;
constexpr int64_t kSmallResultFloats = int64_t{1} << 16;
// A core has only so many lines on their way, and more requests would stall it.
constexpr int64_t kMostFetchedLines = 48;
constexpr int64_t kLine = 16;

// Spreads the fetching of `rows` runs of floats over this many tiles.
Fetch spread(const float* first, int64_t stride, int64_t rows, int64_t length, int64_t tiles) {
  const auto address = reinterpret_cast<uintptr_t>(first);
  if (length >= stride) {
    length += (rows - 1) * stride;
    rows = 1;
  }
  constexpr size_t kLineBytes = kLine * sizeof(float);
  const int64_t lines =
      ceil_div(length + static_cast<int64_t>(address / sizeof(float) % kLine), kLine);
  return {.row = address - address % kLineBytes,
          .stride = to_size(stride) * sizeof(float),
          .length = to_size(lines) * kLineBytes,
          .rows = to_size(rows),
          .bytes = to_size(std::min(rows * lines / tiles + 1, kMostFetchedLines)) * kLineBytes};
}

}  // namespace

struct StridedProduct::Task {
  Operands operands;
  int64_t out_stride;
  Range rows;
  Range columns;
  Range steps;
  const float** table;
  size_t* offsets;
  float* panels;
  float* copy_of_a;
};

StridedProduct::StridedProduct(const Kernels& kernels, const Layout& layout, int threads,
                               ScratchLayout& scratch)
    : kernels_(&kernels), layout_(layout) {
  choose_blocks();
  choose_tasks(threads);
  const int64_t kept = round_up(layout.columns, panel_) * layout.depth.size();
  table_ = scratch.add<const float*>(block_, threads);
  steps_ = scratch.add<size_t>(chunk_, threads);
  panels_ = scratch.add<float>(few_rows_ ? 0 : keeps_panels_ ? kept : panel_ * chunk_, threads);
  if (copies_a_) {
    copy_of_a_ = scratch.add<float>(round_up(block_, kLine) * (chunk_ + 2 * kLine), threads);
  }
  if (depth_split_.tasks > 1) {
    slices_ = scratch.add<float>(layout.matrices * layout.rows.size() * layout.columns *
                                 depth_split_.tasks);
  }
}

void StridedProduct::choose_blocks() {
  const int64_t rows = layout_.rows.size();
  const int64_t depth = layout_.depth.size();
  few_rows_ = layout_.depth.is_dense() && rows <= (layout_.b_by_column ? kFewRows : 1) &&
              depth >= kernels_->lanes;
  panel_ = choose_packing(*kernels_, 1, layout_.columns, depth, 1).panel;
  tile_ = kernels_->dot_pixels[panel_ / kernels_->lanes - 1];
  if (few_rows_) {
    panel_ = 4 * kernels_->lanes;
    tile_ = block_ = rows;
    depth_split_ = {1, 1};
    chunk_ = depth;
    return;
  }

  const bool deep = depth > kStreamedSteps;
  const int64_t a_floats =
      depth > 0 ? layout_.rows.offset(rows - 1) + layout_.depth.offset(depth - 1) : 0;
  fetches_a_ = a_floats > kCachedFloats && (deep || layout_.columns > panel_);
  fetches_b_ = checked_mul(depth, layout_.columns) > kCachedFloats;
  const bool streams = (fetches_a_ || fetches_b_) && !layout_.depth.is_dense() && depth > rows &&
                       layout_.columns >= kLine && rows * layout_.columns <= kSmallResultFloats;
  // Unless its steps are dense, each of them takes a line of `a` into the cache as well.
  const int64_t step_floats = panel_ + (layout_.depth.is_dense() ? 0 : kLine);
  const int64_t most =
      streams ? kStreamedChunk : std::clamp(kPanelFloats / step_floats, kLeastChunk, kMostChunk);
  const int64_t chunks = std::max<int64_t>(ceil_div(depth, most + most / 8), 1);
  chunk_ = std::max<int64_t>(round_up(ceil_div(depth, chunks), 4), 4);
  const int64_t results = element_count({layout_.matrices, rows, layout_.columns});
  depth_split_.items = std::max<int64_t>(ceil_div(depth, chunk_), 1);
  depth_split_.tasks = std::clamp<int64_t>(
      std::min(depth / kLeastSliceSteps, kMostSliceFloats / results), 1, kMostSlices);

  const bool near = chunk_ * layout_.b_stride <= kNearFloats;
  in_place_ = !layout_.b_by_column && (near || ceil_div(rows, tile_) < kTilesToPack);
  keeps_panels_ =
      rows > kMostBlockRows && checked_mul(round_up(layout_.columns, panel_), depth) <= kKeptFloats;
  const Walk& across = layout_.depth.is_dense() ? layout_.rows : layout_.depth;
  copies_a_ = (layout_.rows.is_dense() || layout_.depth.is_dense()) && across.is_even() &&
              depth > 0 && across.stride() % kCrowdingStride == 0 &&
              layout_.columns >= kColumnsToCopy && across.size() * across.stride() > kCrowdedFloats;
  const int64_t fitting =
      static_cast<int64_t>(l2_cache_bytes() / sizeof(float)) / kBlockCacheParts / chunk_;
  block_ = std::min({fitting, keeps_panels_ ? kKeptBlockRows : kMostBlockRows, rows});
  block_ = round_up(std::max<int64_t>(block_, 1), tile_);
}

// Threads share matrices and slices first, and then the longer side of the result.
void StridedProduct::choose_tasks(int threads) {
  const int64_t rows = layout_.rows.size();
  const int64_t tiles = ceil_div(rows, tile_);
  const int64_t panels = ceil_div(layout_.columns, panel_);
  const int64_t sums = layout_.matrices * depth_split_.tasks;
  // A multiply-add of a vector takes about as long as an element of a simple loop.
  const int64_t sum_cost = element_count({layout_.depth.size() / depth_split_.tasks + 1,
                                          ceil_div(rows, kernels_->lanes) + 1, layout_.columns});
  const int64_t units = checked_mul(sums, tiles * panels);
  const int64_t wanted =
      threads == 1 ? 1 : split_work(units, ceil_div(sum_cost, tiles * panels), threads).tasks;
  const int64_t parts = ceil_div(wanted, sums);
  row_split_ = {tiles, 1};
  column_split_ = {panels, 1};
  // Each part of the rows packs `b` for itself, so those are no shorter than they have to be.
  if (rows > layout_.columns) {
    row_split_.tasks = std::min({parts, tiles, round_up(ceil_div(rows, block_), threads)});
  } else {
    column_split_.tasks = std::min(parts, panels);
  }
  const int64_t all = sums * row_split_.tasks * column_split_.tasks;
  task_split_ = {all, std::min(all, wanted)};
}

void StridedProduct::run(OperandsOf operands, const Scratch& scratch, Team& team) const {
  const auto run_some = [&](int64_t begin, int64_t end, int worker) {
    for (int64_t task = begin; task < end; ++task) run_task(operands, task, scratch, worker, team);
  };
  if (task_split_.tasks == 1) {
    run_some(0, task_split_.items, 0);
  } else {
    task_split_.run(team, run_some);
  }
  if (depth_split_.tasks == 1) return;
  const int64_t floats = layout_.rows.size() * layout_.columns * depth_split_.tasks;
  for (int64_t matrix = 0; matrix < layout_.matrices; ++matrix) {
    add_slices(operands(matrix).destination, slices_.in(scratch) + matrix * floats);
  }
}

void StridedProduct::run_task(OperandsOf operands, int64_t index, const Scratch& scratch,
                              int worker, const Team& team) const {
  // Takes the next digit of the index.
  const auto part = [&](const Split& split, int64_t unit, int64_t size) {
    if (split.tasks == 1) return Range{0, size};
    const int64_t own = index % split.tasks;
    index /= split.tasks;
    return Range{split.begin(own) * unit, std::min(split.end(own) * unit, size)};
  };
  const Range rows = part(row_split_, tile_, layout_.rows.size());
  const Range columns = part(column_split_, panel_, layout_.columns);
  const int64_t sum = index;
  const Range steps = part(depth_split_, chunk_, layout_.depth.size());
  Task task{operands(index),
            layout_.out_stride,
            rows,
            columns,
            steps,
            table_.in(scratch, worker),
            steps_.in(scratch, worker),
            panels_.in(scratch, worker),
            copy_of_a_.in(scratch, worker)};
  if (few_rows_) {
    team.poll();
    run_few_rows(task);
    return;
  }
  if (depth_split_.tasks > 1) {
    task.operands.destination = {slices_.in(scratch) + sum * layout_.rows.size() * layout_.columns};
    task.out_stride = layout_.columns;
  }

  const int64_t most = rows.size() <= block_
                           ? block_
                           : round_up(ceil_div(rows.size(), ceil_div(rows.size(), block_)), tile_);
  for (int64_t row = rows.begin; row < rows.end; row += most) {
    const Range block{row, std::min(row + most, rows.end)};
    for (int64_t k = steps.begin; k == steps.begin || k < steps.end; k += chunk_) {
      team.poll();
      run_chunk(task, block, {k, std::min(k + chunk_, steps.end)});
    }
    task.operands.destination.activate(*kernels_, row * task.out_stride + columns.begin,
                                       task.out_stride, block.size(), columns.size());
  }
}

// Fills the task's table and offsets, and gives what is to be added to both.
size_t StridedProduct::locate_a(const Task& task, Range rows, Range steps, bool strided) const {
  const float* a = task.operands.a;
  if (steps.size() == 0) {
    std::fill_n(task.table, rows.size(), a);
    return 0;
  }
  if (!copies_a_) {
    if (steps.begin == task.steps.begin) layout_.rows.fill(a, rows.begin, rows.size(), task.table);
    if (strided) layout_.depth.fill(size_t{0}, steps.begin, steps.size(), task.offsets);
    return strided ? 0 : to_size(steps.begin);
  }
  a += layout_.rows.offset(rows.begin) + layout_.depth.offset(steps.begin);
  const bool by_row = layout_.depth.is_dense();
  if (by_row) {
    const int64_t stride = round_up(steps.size(), kLine) | kLine;
    for (int64_t row = 0; row < rows.size(); ++row) {
      task.table[row] = task.copy_of_a + row * stride;
      std::copy_n(a + row * layout_.rows.stride(), steps.size(), task.copy_of_a + row * stride);
    }
  } else {
    for (int64_t row = 0; row < rows.size(); row += kLine) {
      const int64_t count = std::min(kLine, rows.size() - row);
      float* strip = task.copy_of_a + row * (steps.size() + 1);
      kernels_->panel_of_rows(a + row, to_size(layout_.depth.stride()), to_size(steps.size()),
                              to_size(count), kLine, strip);
      for (int64_t i = 0; i < count; ++i) task.table[row + i] = strip + i;
    }
  }
  for (int64_t k = 0; k < steps.size(); ++k) task.offsets[k] = to_size(by_row ? k : k * kLine);
  return 0;
}

Fetch StridedProduct::part_of_a(const Task& task, Range rows, Range steps, int64_t tiles) const {
  const Walk& down = layout_.rows;
  const Walk& along = layout_.depth;
  const int64_t first = down.offset(rows.begin) + along.offset(steps.begin);
  const float* a = task.operands.a + first;
  if (down.is_even() && along.is_dense()) {
    return spread(a, down.stride(), rows.size(), steps.size(), tiles);
  }
  if (down.is_dense() && along.is_even()) {
    return spread(a, along.stride(), steps.size(), rows.size(), tiles);
  }
  // Windows overlap, so they mostly cover all between the first and the last.
  const int64_t span = down.offset(rows.end - 1) + along.offset(steps.end - 1) - first;
  return span > 0 && span <= rows.size() * steps.size() ? spread(a, 0, 1, span, tiles) : Fetch{};
}

Fetch StridedProduct::part_of_b(const Task& task, Range steps, int64_t column,
                                int64_t tiles) const {
  const int64_t stride = layout_.b_stride;
  const int64_t columns = std::min(panel_, task.columns.end - column);
  const float* b = task.operands.b;
  return layout_.b_by_column
             ? spread(b + column * stride + steps.begin, stride, columns, steps.size(), tiles)
             : spread(b + steps.begin * stride + column, stride, steps.size(), columns, tiles);
}

void StridedProduct::run_chunk(const Task& task, Range rows, Range steps) const {
  const int64_t lanes = kernels_->lanes;
  const int64_t stride = layout_.b_stride;
  const bool strided = in_place_ || !layout_.depth.is_dense();
  const size_t offset = locate_a(task, rows, steps, strided);

  // While this chunk is computed, the next one's part of `a` arrives, and each panel's successor.
  const bool ends_block = steps.end == task.steps.end;
  const int64_t next_step = ends_block ? task.steps.begin : steps.end;
  const Range next_steps{next_step, std::min(next_step + chunk_, task.steps.end)};
  const Range next_rows =
      ends_block ? Range{rows.end, std::min(rows.end + rows.size(), task.rows.end)} : rows;
  const bool fetching = fetches_a_ || fetches_b_;
  const int64_t tiles = fetching ? ceil_div(rows.size(), tile_) : 0;
  Fetch fetches[kFetches] = {};
  if (fetches_a_ && next_rows.size() > 0) {
    fetches[0] =
        part_of_a(task, next_rows, next_steps, tiles * ceil_div(task.columns.size(), panel_));
  }

  for (int64_t column = task.columns.begin; column < task.columns.end; column += panel_) {
    const int64_t columns = std::min(panel_, task.columns.end - column);
    const int64_t width = (columns + lanes - 1) & -lanes;
    DotArgs args{.table = task.table,
                 .offset = offset,
                 .taps = 1,
                 .depth = to_size(steps.size()),
                 .last_columns = static_cast<int>(columns - (width - lanes)),
                 .accumulate = steps.begin > task.steps.begin,
                 .finish = task.operands.destination.finish_of_chunk(
                     rows.begin * task.out_stride, task.out_stride, column,
                     steps.begin == task.steps.begin, ends_block),
                 .fetches = fetching ? fetches : nullptr,
                 .steps = strided ? task.offsets : nullptr,
                 .weight_stride = to_size(width)};

    if (fetches_b_ && column + panel_ < task.columns.end) {
      fetches[1] = part_of_b(task, steps, column + panel_, tiles);
    } else if (fetches_b_ && next_rows.size() > 0) {
      fetches[1] = part_of_b(task, next_steps, task.columns.begin, tiles);
    }

    const float* b = task.operands.b;
    if (steps.size() > 0) {
      b += layout_.b_by_column ? column * stride + steps.begin : steps.begin * stride + column;
    }
    // A short vector may be read whole while rows of `b` follow it.
    if (in_place_ && width - columns <= (layout_.depth.size() - steps.end) * stride) {
      args.weights = b;
      args.weight_stride = to_size(stride);
    } else {
      float* panel = task.panels;
      if (keeps_panels_) panel += column * layout_.depth.size() + steps.begin * panel_;
      if (!keeps_panels_ || rows.begin == task.rows.begin) {
        (layout_.b_by_column ? kernels_->panel_of_columns : kernels_->panel_of_rows)(
            b, to_size(stride), args.depth, to_size(columns), to_size(width), panel);
      }
      args.weights = panel;
    }
    multiply_panel(*kernels_, args, width / lanes, rows.size());
  }
}

void StridedProduct::run_few_rows(const Task& task) const {
  const int64_t depth = layout_.depth.size();
  const size_t stride = to_size(layout_.b_stride);
  const int64_t rows = task.rows.size();
  const Destination& destination = task.operands.destination;
  layout_.rows.fill(task.operands.a, 0, rows, task.table);
  const int64_t most = rows == 1 ? task.columns.size() : round_up(kFewRowsFloats / depth + 1, 4);
  for (int64_t column = task.columns.begin; column < task.columns.end; column += most) {
    const size_t count = to_size(std::min(most, task.columns.end - column));
    for (int64_t row = 0; row < rows; ++row) {
      float* out = destination.out + row * task.out_stride + column;
      if (layout_.b_by_column) {
        kernels_->row_products(task.operands.b + column * stride, stride, count, to_size(depth),
                               task.table[row], out);
      } else {
        kernels_->column_products(task.operands.b + column, stride, to_size(depth), count,
                                  task.table[row], out);
      }
    }
  }
  for (int64_t row = 0; row < rows; ++row) finish_row(destination, row, task.columns);
}

void StridedProduct::add_slices(const Destination& destination, const float* slices) const {
  const int64_t rows = layout_.rows.size();
  const int64_t columns = layout_.columns;
  const BinaryKernel add = kernels_->binary[static_cast<int>(BinaryFn::kAdd)];
  for (int64_t row = 0; row < rows; ++row) {
    float* out = destination.out + row * layout_.out_stride;
    const float* first = slices + row * columns;
    for (int64_t slice = 1; slice < depth_split_.tasks; ++slice) {
      add(slice == 1 ? first : out, first + slice * rows * columns, out, to_size(columns));
    }
    finish_row(destination, row, {0, columns});
  }
}

// The whole epilogue, for sums that no register tile has finished.
void StridedProduct::finish_row(const Destination& destination, int64_t row, Range columns) const {
  const BinaryKernel add = kernels_->binary[static_cast<int>(BinaryFn::kAdd)];
  const Finish finish =
      destination.finish(row * layout_.out_stride, layout_.out_stride, columns.begin);
  const size_t count = to_size(columns.size());
  if (finish.bias != nullptr) add(finish.out, finish.bias, finish.out, count);
  if (finish.residual != nullptr) add(finish.out, finish.residual, finish.out, count);
  if (destination.activation.is_identity()) return;
  apply(*kernels_, destination.activation, finish.out, finish.out, count);
}

}  // namespace twite::cpu
