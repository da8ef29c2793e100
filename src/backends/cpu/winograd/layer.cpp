#include "backends/cpu/winograd/layer.h"

#include <numeric>

#include "base/cpu.h"

namespace twite::cpu {
namespace {

// With this many patches to a block, making the weights' terms costs next to nothing. Half as many
// are the least that a thread takes for itself.
constexpr int64_t kMostBlockPatches = 64;
// Terms that are held need only be fetched, for which a few register tiles pay.
constexpr int64_t kMostBlockTiles = 4;
// Weights stay in the level 2 cache if they take no more than one part in this many.
constexpr int64_t kTermCacheParts = 3;

int64_t block_patches(const WinogradLayer& layer) {
  if (!layer.holds_terms) return kMostBlockPatches;
  const int64_t room = static_cast<int64_t>(l2_cache_bytes() / sizeof(float)) / kTermCacheParts;
  const Packing& packing = layer.packing;
  const int64_t tile = layer.winograd.tile;
  if (packing.floats() / packing.groups <= room) return tile;
  return tile *
         std::clamp<int64_t>(room / (tile * packing.taps * packing.inputs), 1, kMostBlockTiles);
}

// A transposed convolution with stride 1 is a plain one, with what its padding leaves of the
// window.
Geometry winograd_geometry(const WinogradLayer& layer, const BindContext& context) {
  Geometry geometry = window_geometry(layer.window, context);
  for (Geometry::Axis& axis : geometry.axes) {
    if (layer.order.by_input) axis.pad = (axis.kernel - 1) * axis.dilation - axis.pad;
  }
  return geometry;
}

}  // namespace

void for_weight_terms(const WinogradForm& form, const float* planes, int64_t floats, float* room,
                      FunctionRef<void(int, int, const float*)> take) {
  const WinogradPoints& line = kWinogradPoints[form.columns / 2 - 1];
  const int64_t row_floats = form.columns * floats;
  int term = 0;
  // The terms at 0 and at infinity are the first and the last tap as they are.
  const auto take_row = [&](const float* row) {
    take(term++, 1, row);
    for (int pair = 0; pair < line.pairs; ++pair, term += 2) {
      form.evaluate(row, to_size(floats), line.points[pair], room, room + floats);
      take(term, 2, room);
    }
    take(term++, 1, row + row_floats - floats);
  };
  take_row(planes);
  if (form.rows == 1) return;
  float* row = room + 2 * floats;
  for (int i = 0; i < 2 * line.pairs; ++i) {
    const float point = line.points[i / 2];
    form.evaluate(planes, to_size(row_floats), i % 2 == 0 ? point : -point, row, nullptr);
    take_row(row);
  }
  take_row(planes + (form.rows - 1) * row_floats);
}

struct WinogradStep::Block {
  float* terms;
  int64_t group;
  int64_t first;
  int64_t patches;
  std::array<PatchTarget, kMostBlockPatches> targets;
  std::array<uint32_t, kMostBlockPatches> spoiled;
};

WinogradStep::WinogradStep(const WinogradLayer& layer, const BindContext& context)
    : layer_(layer), grid_(layer.form, winograd_geometry(layer, context), context.result_pitch()) {
  const Packing& packing = layer.packing;
  const int64_t patches = grid_.count();
  const int64_t terms = term_count(layer.form);
  const int64_t tasks =
      split_work(checked_mul(patches, packing.groups * layer.panels()),
                 terms * packing.inputs * kTermPanel / layer.kernels.lanes, context.threads)
          .tasks;
  const int64_t workers = std::min<int64_t>(tasks, context.threads);

  const int64_t most = block_patches(layer);
  int64_t blocks = ceil_div(patches, most);
  shared_ = workers > 1 && packing.groups == 1 && patches < workers * most / 2;
  if (!shared_ && packing.groups < workers * kTasksPerThread) {
    blocks = std::min(round_up(blocks, workers / std::gcd(workers, packing.groups)), patches);
  }
  blocks_ = {patches, blocks};
  tasks_ = {blocks * packing.groups, std::min(tasks, blocks * packing.groups)};

  const int64_t longest = blocks_.end(0);
  layout_ = {layer.form, longest, packing.chunk};
  sum_stride_ = longest * kTermPanel + kTermLine;
  terms_ = scratch_.add<float>(ceil_div(packing.inputs, packing.chunk) * layout_.chunk_stride,
                               shared_ ? 1 : context.threads);
  sums_ = scratch_.add<float>(terms * std::max(sum_stride_, packing.inputs), context.threads);
  if (!layer.weights) packed_ = scratch_.add<float>(packing.floats());
  if (layer.holds_terms) return;
  room_ = scratch_.add<float>(term_room(layer.form) * packing.chunk * kTermPanel, context.threads);
}

void WinogradStep::run(const RunContext& context) const {
  if (!layer_.weights) {
    pack(layer_.packing, layer_.order, context.input<float>(1), packed_.in(context.scratch),
         context.team);
  }
  if (!shared_) {
    tasks_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      Block block;
      block.terms = terms_.in(context.scratch, worker);
      for (int64_t i = begin; i < end; ++i) {
        start(block, i);
        transform(context, block, 0, block.patches, worker);
        for (int64_t panel = 0; panel < layer_.panels(); ++panel) {
          multiply(context, block, panel, worker);
        }
      }
    });
    return;
  }
  Block block;
  block.terms = terms_.in(context.scratch);
  for (int64_t i = 0; i < blocks_.tasks; ++i) {
    start(block, i);
    const Split parts{block.patches, std::min<int64_t>(block.patches, context.team.size())};
    parts.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      transform(context, block, begin, end, worker);
    });
    context.team.parallel_for(layer_.panels(), [&](int64_t panel, int worker) {
      multiply(context, block, panel, worker);
    });
  }
}

// The groups take turns with some patches, since their channels share cache lines and pages.
void WinogradStep::start(Block& block, int64_t index) const {
  const int64_t groups = layer_.packing.groups;
  block.group = index % groups;
  block.first = blocks_.begin(index / groups);
  block.patches = blocks_.end(index / groups) - block.first;
}

// Does the block's patches from `begin` to `end`.
void WinogradStep::transform(const RunContext& context, Block& block, int64_t begin, int64_t end,
                             int worker) const {
  const int64_t input = block.group * layer_.packing.inputs;
  grid_.transform({context.input<float>(0) + input,
                   std::min(layer_.packing.inputs, layer_.inputs - input), block.first + begin,
                   end - begin, block.terms + begin * kTermLine, sums_.in(context.scratch, worker),
                   &block.targets[to_size(begin)], &block.spoiled[to_size(begin)]},
                  layout_);
}

// Computes the block's results for one panel of outputs.
void WinogradStep::multiply(const RunContext& context, const Block& block, int64_t panel,
                            int worker) const {
  const Packing& packing = layer_.packing;
  const int64_t output = panel * kTermPanel;
  const int64_t first_column = block.group * packing.outputs + output;
  const int64_t columns =
      std::min({int64_t{kTermPanel}, packing.outputs - output, layer_.outputs - first_column});
  const int64_t vectors = ceil_div(columns, layer_.kernels.lanes);
  const int terms = term_count(layer_.form);
  const int64_t turns = terms * ceil_div(block.patches, layer_.winograd.tile);
  const float* packed = layer_.weights ? layer_.weights->as<float>() : packed_.in(context.scratch);
  float* sums = sums_.in(context.scratch, worker);

  const float* chunk = block.terms;
  for (int64_t input = 0; input < packing.inputs; input += packing.chunk) {
    const int64_t depth = packing.chunk_depth(input);
    TermProduct args{.term_stride = to_size(layout_.term_stride),
                     .line_stride = to_size(layout_.line_stride),
                     .depth = to_size(depth),
                     .sum_stride = to_size(sum_stride_),
                     .accumulate = input > 0};
    const auto take = [&](int first, int count, const float* weights) {
      args.terms = chunk + first * layout_.term_stride;
      args.weights = weights;
      args.sums = sums + first * sum_stride_;
      args.count = to_size(count);
      multiply_terms(args, block.patches, vectors);
    };
    const float* planes = packed + packing.offset(block.group, input, output);
    if (layer_.holds_terms) {
      take(0, terms, planes);
      break;
    }
    // The next chunk of this panel, or else the first of the next panel.
    const int64_t next = (input + depth) % packing.inputs;
    const int64_t next_panel = (block.group * layer_.panels() + panel + (next == 0 ? 1 : 0)) %
                               (packing.groups * layer_.panels());
    args.ahead = reinterpret_cast<uintptr_t>(
        packed + packing.offset(next_panel / layer_.panels(), next,
                                next_panel % layer_.panels() * kTermPanel));
    args.ahead_lines =
        to_size(ceil_div(packing.taps * packing.chunk_depth(next) * kTermPanel / kTermLine, turns));
    for_weight_terms(layer_.form, planes, depth * kTermPanel, room_.in(context.scratch, worker),
                     take);
    chunk += layout_.chunk_stride;
  }

  const Destination destination = Destination::of(layer_.epilogue, context);
  layer_.form.finish_patches({sums, to_size(sum_stride_), to_size(columns), block.targets.data(),
                              to_size(block.patches), to_size(grid_.row_stride()),
                              destination.finish(0, grid_.column_stride(), first_column)});
  finish(block, first_column, first_column + columns, destination);
}

// It moves `args.ahead` on.
void WinogradStep::multiply_terms(TermProduct& args, int64_t patches, int64_t vectors) const {
  const EvenTiles tiles(patches, layer_.winograd.tile);
  const auto run = [&](size_t first, uint32_t some, uint32_t height) {
    TermProduct part = args;
    part.tiles = some;
    part.terms += first * kTermLine;
    part.sums += first * kTermPanel;
    part.strips = to_size(vectors / 2);
    args.ahead = layer_.winograd.multiply[1][height - 1](part);
    if (vectors % 2 == 0) return;
    const int64_t done = (vectors - 1) * layer_.kernels.lanes;
    part.weights += done;
    part.sums += done;
    part.strips = 1;
    part.ahead_lines = 0;
    layer_.winograd.multiply[0][height - 1](part);
  };
  if (tiles.taller > 0) run(0, tiles.taller, tiles.height + 1);
  run(tiles.taller_pixels(), tiles.count - tiles.taller, tiles.height);
}

// Does what the kernels leave undone, for the outputs from `begin` to `end`.
void WinogradStep::finish(const Block& block, int64_t begin, int64_t end,
                          const Destination& destination) const {
  const int64_t stride = grid_.column_stride();
  for (int64_t p = 0; p < block.patches; ++p) {
    const PatchTarget& target = block.targets[to_size(p)];
    const uint32_t spoiled = block.spoiled[to_size(p)];
    if (spoiled == 0 && destination.ends_in_registers()) continue;
    for (int y = 0; y < target.rows; ++y) {
      const int64_t first = static_cast<int64_t>(target.offset) + y * grid_.row_stride() + begin;
      for (int x = 0; spoiled != 0 && x < target.columns; ++x) {
        if ((spoiled >> (y * kLineResults + x) & 1U) == 0) continue;
        std::fill_n(destination.out + first + x * stride, end - begin,
                    std::numeric_limits<float>::quiet_NaN());
      }
      destination.activate(layer_.kernels, first, stride, target.columns, end - begin);
    }
  }
}

}  // namespace twite::cpu
