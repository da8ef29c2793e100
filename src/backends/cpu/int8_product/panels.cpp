#include "backends/cpu/int8_product/panels.h"

#include <algorithm>
#include <atomic>

#include "backends/cpu/int8_product/interleave.h"
#include "backends/cpu/work.h"

namespace twite::cpu::int8_product {
namespace {

// How much of a constant is read at once: enough to pay for the system call, and still in cache.
constexpr int64_t kPieceBytes = int64_t{1} << 16;
// Tells this form of a constant from other kernels' in the cache of weights.
constexpr int64_t kFormTag = -0x1850;
constexpr int64_t kNearPanelBytes = 32 << 10;

// Puts the stored weights in their places.
class Scatter {
 public:
  Scatter(const PanelLayout& layout, int64_t group, const WeightOrder& order, int8_t* packed)
      : layout_(layout), order_(order), group_(group), packed_(packed) {}

  // Padding columns become 0, and the padding of a run its column's zero point.
  void pad(const int8_t* zeros) const {
    if (layout_.padded_outputs > layout_.outputs) {
      const int64_t last = (layout_.group_panels - 1) * layout_.panel;
      for (int64_t g = 0; g < layout_.groups; ++g) {
        std::fill_n(panel(g, last), layout_.panel_width(last) * layout_.depth(), 0);
      }
    }
    const int64_t used = layout_.run_taps * layout_.inputs;
    if (used == layout_.run_depth) return;
    for (int64_t g = 0; g < layout_.groups; ++g) {
      for (int64_t run = 0; run < layout_.runs; ++run) {
        const void* own = zeros + g * layout_.padded_outputs * group_;
        put(g, 0, layout_.outputs,
            {.from = static_cast<const uint8_t*>(own),
             .column_stride = to_size(group_),
             .first = to_size(run * layout_.run_depth + used),
             .end = to_size((run + 1) * layout_.run_depth)});
      }
    }
  }

  // Whether rows() first turns the outputs into columns, since vectors cannot pick out one tap.
  bool turns() const { return !order_.by_input && order_.stored_taps > 1; }

  // `from` has `count` whole rows of the stored weights of one group, from the `first` on. If it
  // turns(), room for as many follows them.
  void rows(int64_t g, int64_t first, int64_t count, uint8_t* from, uint8_t flip) const {
    const bool by_input = order_.by_input;
    const int64_t taps = order_.stored_taps;
    const int64_t row = (by_input ? layout_.outputs : layout_.inputs) * taps;
    int64_t tap_stride = 1;
    int64_t column_stride = by_input ? taps : row;
    if (turns()) {
      uint8_t* const turned = from + count * row;
      interleave({.from = from,
                  .depth_stride = 1,
                  .column_stride = to_size(row),
                  .panel = static_cast<int8_t*>(static_cast<void*>(turned)),
                  .group = 1,
                  .width = to_size(count),
                  .columns = to_size(count),
                  .end = to_size(row)});
      from = turned;
      tap_stride = count;
      column_stride = 1;
    }
    const int64_t* tap = order_.taps.data();
    for (int64_t run = 0; run < layout_.runs; ++run) {
      for (int64_t t = 0; t < layout_.run_taps; ++t, ++tap) {
        const int64_t k = run * layout_.run_depth + t * layout_.inputs + (by_input ? first : 0);
        put(g, by_input ? 0 : first, by_input ? layout_.outputs : first + count,
            {.from = from + *tap * tap_stride,
             .depth_stride = to_size(by_input ? row : taps * tap_stride),
             .column_stride = to_size(column_stride),
             .flip = flip,
             .first = to_size(k),
             .end = to_size(k + (by_input ? count : layout_.inputs))});
      }
    }
  }

 private:
  int8_t* panel(int64_t g, int64_t output) const {
    return packed_ + (g * layout_.padded_outputs + output) * layout_.depth();
  }

  // Into the outputs from `first`, which begins a panel, to `end`.
  void put(int64_t g, int64_t first, int64_t end, Interleaving args) const {
    const uint8_t* const from = args.from;
    args.group = to_size(group_);
    for (int64_t output = first; output < end; output += layout_.panel) {
      args.from = from + to_size(output - first) * args.column_stride;
      args.panel = panel(g, output);
      args.width = to_size(layout_.panel_width(output));
      args.columns = to_size(std::min(layout_.panel, end - output));
      interleave(args);
    }
  }

  const PanelLayout& layout_;
  const WeightOrder& order_;
  int64_t group_;
  int8_t* packed_;
};

void read_and_scatter(const Constant& weights, const PanelLayout& layout, const WeightOrder& order,
                      const Scatter& scatter, Team& team) {
  const int64_t rows = order.by_input ? layout.inputs : layout.outputs;
  const int64_t row = (order.by_input ? layout.outputs : layout.inputs) * order.stored_taps;
  // Threads then write to different cache lines.
  const int64_t multiple = order.by_input ? 8 : layout.panel;
  const int64_t piece_rows = std::min(rows, round_up(kPieceBytes / row + 1, multiple));
  const int64_t pieces = ceil_div(rows, piece_rows);
  std::vector<Buffer> rooms(to_size(team.size()));
  team.parallel_for(layout.groups * pieces, [&](int64_t index, int worker) {
    Buffer& room = rooms[to_size(worker)];
    if (room.size() == 0)
      room = Buffer(checked_cast<size_t>(piece_rows * row * (scatter.turns() ? 2 : 1)));
    const int64_t g = index / pieces;
    const int64_t first = index % pieces * piece_rows;
    const int64_t count = std::min(piece_rows, rows - first);
    weights.read((g * rows + first) * row, count * row, room.data());
    scatter.rows(g, first, count, room.as<uint8_t>(), weights.dtype() == DType::kU8 ? 0x80 : 0);
  });
}

}  // namespace

PanelLayout::PanelLayout(const Table& table, int64_t group_count, int64_t group_outputs,
                         int64_t group_inputs, int64_t taps, int64_t taps_in_run)
    : groups(group_count),
      outputs(group_outputs),
      inputs(group_inputs),
      run_taps(taps_in_run),
      run_depth(round_up(checked_mul(inputs, run_taps), table.step)),
      runs(run_depth == 0 ? 0 : taps / run_taps) {
  // A tier has tiles for the multiples of its narrowest width, up to its widest.
  const int64_t narrowest = table.tiles[0][0].rows > 0 ? 1 : 2;
  int64_t widest = kMaxVectors;
  while (table.tiles[widest - 1][0].rows == 0) --widest;
  const int64_t unit = narrowest * table.lanes;
  padded_outputs = round_up(outputs, unit);
  // A wide panel that overflows the level 1 cache would have to stream faster than level 2 can.
  const bool deep = taps > 1 && checked_mul(depth(), widest * table.lanes) > kNearPanelBytes;
  if (deep && table.lanes == kMaxLanes && !table.widens) widest = 2;
  // A lone vector is slow: nine of them are three times three, and not four, four and one.
  const int64_t vectors = std::max<int64_t>(padded_outputs / table.lanes, narrowest);
  const bool lone = vectors % widest == 1;
  panel = table.lanes *
          (lone ? ceil_div(vectors, ceil_div(vectors, widest)) : std::min(vectors, widest));
  group_panels = ceil_div(padded_outputs, panel);
}

Panels::Panels(const Table& table, const PanelLayout& layout, const WeightOrder& order,
               const Constant& weights, const std::vector<int32_t>& zero_points,
               const CompileContext& context)
    : layout_(layout), group_(table.group) {
  const int64_t columns = checked_mul(layout.groups, layout.padded_outputs);
  const int64_t bytes = checked_mul(columns, checked_mul(layout.runs, layout.run_depth));
  sums_offset_ = bytes / int64_t{sizeof(uint32_t)};
  zeros_.resize(checked_cast<size_t>(checked_mul(columns, group_)));
  for (int64_t i = 0; i < std::ssize(zero_points); ++i) {
    const int64_t column = i / layout.outputs * layout.padded_outputs + i % layout.outputs;
    std::fill_n(&zeros_[to_size(column * group_)], group_, zero_points[to_size(i)]);
  }

  std::vector<int64_t> form{kFormTag,       table.group,   table.widens,    layout.groups,
                            layout.outputs, layout.inputs, layout.run_taps, layout.run_depth,
                            layout.panel,   columns,       order.by_input,  layout.runs};
  form.push_back(table.takes != nullptr ? 1 : 0);
  form.insert(form.end(), order.taps.begin(), order.taps.end());
  const bool uniform =
      std::ranges::adjacent_find(zero_points, std::not_equal_to()) == zero_points.end();
  form.insert(form.end(), zero_points.begin(),
              uniform && columns > 0 ? zero_points.begin() + 1 : zero_points.end());

  const auto fill = [&](std::byte* memory) {
    auto* const packed = static_cast<int8_t*>(static_cast<void*>(memory));
    auto* const sums = static_cast<uint32_t*>(static_cast<void*>(memory)) + sums_offset_;
    std::fill_n(sums, 2 * columns + 1, 0);
    if (bytes == 0) return;
    const Scatter scatter(layout, group_, order, packed);
    scatter.pad(zeros_.data());
    read_and_scatter(weights, layout, order, scatter, context.team);
    add_up(table, packed, sums, context.team);
  };
  const int64_t all = checked_add(bytes, checked_mul(2 * columns + 1, sizeof(uint32_t)));
  packed_ = context.weights.get(weights, form, checked_cast<size_t>(all), fill);
}

// The tiles themselves add up: a window of ones gives the weights' sum, and one of zeros leaves
// only their pairs.
void Panels::add_up(const Table& table, const int8_t* packed, uint32_t* sums, Team& team) const {
  const int64_t depth = layout_.depth();
  const std::vector<uint16_t> ones(to_size(depth), table.widens ? 1 : 0x0101);
  const std::vector<uint16_t> nothing(table.widen != nullptr ? to_size(depth) : 0);
  const size_t origins[kMostTileRows] = {};
  const uint32_t starts[kMostColumns] = {};
  std::atomic<bool> refused = false;

  const auto add_some = [&](int64_t begin, int64_t end, int /*worker*/) {
    const Buffer wide(nothing.size() * to_size(layout_.panel) * sizeof(int16_t));
    for (int64_t i = begin; i < end; ++i) {
      const int64_t output = i % layout_.group_panels * layout_.panel;
      const int64_t column = i / layout_.group_panels * layout_.padded_outputs + output;
      const int64_t width = layout_.panel_width(output);
      const int64_t vectors = width / table.lanes;
      if (table.takes != nullptr && !table.takes(packed + column * depth, to_size(width * depth))) {
        refused = true;
      }
      uint32_t found[kMostTileRows * kMostColumns];
      TileArgs args{.windows = {ones.data(), origins, origins, 1, to_size(depth)},
                    .weights = packed + column * depth,
                    .zeros = zeros(column),
                    .starts = starts,
                    .out = static_cast<uint8_t*>(static_cast<void*>(found)),
                    .tiles = 1};
      const Tile* lone = table.tiles[vectors - 1];
      while (lone->rows > 1) ++lone;
      lone->kernel(args);
      for (int64_t c = 0; c < width; ++c) {
        const int64_t kept = table.widens ? 0 : *zeros(column + c) * depth;
        sums[column + c] = found[c] - static_cast<uint32_t>(kept);
      }
      if (table.widen == nullptr) continue;
      table.widen(packed + column * depth, args.zeros, to_size(vectors), to_size(depth),
                  wide.as<int16_t>());
      args.windows.elements = nothing.data();
      args.weights = wide.data();
      table.paired[vectors - 1].kernel(args);
      std::copy_n(found, width, sums + layout_.columns() + column);
    }
  };
  split_work(layout_.panels(), depth * layout_.panel / 4, team.size()).run(team, add_some);
  sums[2 * layout_.columns()] = refused ? 1 : 0;
}

}  // namespace twite::cpu::int8_product
