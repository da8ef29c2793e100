// A convolution by patches, block by block. The weights' terms are eight times as large as the
// weights, so they are made on the way, a span at a time.
#if defined(__x86_64__)

#include <bit>
#include <cstring>

#include "backends/cpu/epilogue.h"
#include "backends/cpu/int8_product/winograd/plan.h"

namespace twite::cpu::int8_product {
namespace {

constexpr size_t kMostSlab = size_t{2} * kMaxLanes;

class PatchStep final : public Step {
 public:
  PatchStep(const PatchLayer& layer, const Geometry& geometry, const PatchPlan& plan,
            const BindContext& context);

  ScratchSize scratch_size() const override { return scratch_.size(); }
  void run(const RunContext& context) const override;

 private:
  // Where a patch's results go.
  struct Target {
    int64_t place;
    size_t rows;
    size_t pixels;
  };

  struct Task {
    const RunContext& context;
    int64_t first_patch;
    int64_t patches;
    Target* targets;
    uint8_t* padding;
    int8_t* blank;  // Weights that equal their zero points, for the taps that a piece lacks.
    std::byte* input_terms;
    std::byte* weight_terms;
    uint32_t* products;
    uint32_t* sums;
  };

  struct Slab {
    int64_t column;
    int64_t width;  // Of its panel.
    size_t vectors;
    size_t outputs;
    const int8_t* weights;
    uintptr_t ahead;
    uint32_t starts[kMostSlab];
    float multipliers[kMostSlab];
    float offsets[kMostSlab];
  };

  void spread_inputs(const Task& task) const;
  Slab slab_at(const Task& task, int64_t index) const;
  void spread_weights(const Task& task, const Slab& slab, int64_t band, int64_t first,
                      int64_t end) const;
  void multiply(const Task& task, Slab& slab, int64_t first, int64_t end) const;
  void gather(const Task& task, const Slab& slab, bool first, bool last) const;
  void finish(const Task& task, const Slab& slab, const Target& target, const uint32_t* sums) const;

  const PatchLayer& layer_;
  const PanelLayout& layout_;
  const PatchForm& form_;
  Geometry geometry_;
  PatchPlan plan_;
  int64_t slab_;  // Its columns, and also the inputs of a chunk.
  int64_t pitch_;
  // Of the inputs' terms, in bytes.
  int64_t tile_stride_;
  int64_t term_stride_;
  std::vector<size_t> chunk_places_;
  // For each tap of each piece, its depth in a panel, or -1.
  std::vector<int64_t> tap_depths_;
  bool lacks_taps_ = false;
  int64_t patch_sums_ = 0;  // 0 with one segment, where all patches use the same.
  size_t row_stride_;       // These two are of a patch's results.
  size_t pixel_stride_;
  size_t ahead_step_;
  ScratchLayout scratch_;
  ScratchSlot<Target> targets_;
  ScratchSlot<uint8_t> padding_;
  ScratchSlot<int8_t> blank_;
  ScratchSlot<std::byte> input_terms_;
  ScratchSlot<std::byte> weight_terms_;
  ScratchSlot<uint32_t> products_;
  ScratchSlot<uint32_t> sums_;
};

PatchStep::PatchStep(const PatchLayer& layer, const Geometry& geometry, const PatchPlan& plan,
                     const BindContext& context)
    : layer_(layer),
      layout_(layer.panels.layout()),
      form_(*plan.form),
      geometry_(geometry),
      plan_(plan),
      slab_(int64_t{2} * layer.table.lanes),
      pitch_(context.result_pitch()) {
  const auto& [depth, height, width] = geometry.axes;
  const int64_t patches = plan.block_patches();
  const int64_t tiles = ceil_div(patches, layer.patches.tile);
  const int64_t chunk_stride = layer.patches.tile * slab_ * 2;
  tile_stride_ = plan.span * chunk_stride;
  // An odd number of cache lines puts a patch's terms in different sets.
  term_stride_ = tiles * tile_stride_ | int64_t{kAlignment};
  for (int64_t i = 0; i < plan.chunks; ++i) {
    chunk_places_.push_back(
        to_size(i / plan.span * form_.terms() * term_stride_ + i % plan.span * chunk_stride));
  }

  const int64_t taps = plan.down.taps * plan.across.taps;
  for (int64_t i = 0; i < plan.down.pieces * plan.across.pieces * taps; ++i) {
    const int64_t y = i / taps / plan.across.pieces * plan.down.taps + i % taps / plan.across.taps;
    const int64_t x = i / taps % plan.across.pieces * plan.across.taps + i % plan.across.taps;
    const bool exists = y < height.kernel && x < width.kernel;
    const int64_t tap = y * width.kernel + x;
    tap_depths_.push_back(exists ? tap / layout_.run_taps * layout_.run_depth +
                                       tap % layout_.run_taps * layout_.inputs
                                 : -1);
    lacks_taps_ = lacks_taps_ || !exists;
  }

  row_stride_ = to_size(width.output * pitch_);
  pixel_stride_ = plan.across.points > 1 ? to_size(pitch_) : row_stride_;
  ahead_step_ = to_size(ceil_div(layout_.depth() * slab_, form_.terms() * plan.chunks * tiles));
  const int64_t sums = plan.down.results * plan.across.results * slab_;
  if (plan.segment < plan.chunks) patch_sums_ = sums;

  const int threads = context.threads;
  targets_ = scratch_.add<Target>(patches, threads);
  padding_ = scratch_.add<uint8_t>(layout_.inputs, threads);
  blank_ = scratch_.add<int8_t>(lacks_taps_ ? slab_ * layout_.panel : 0, threads);
  input_terms_ = scratch_.add<std::byte>(
      checked_mul(ceil_div(plan.chunks, plan.span), form_.terms() * term_stride_), threads);
  weight_terms_ = scratch_.add<std::byte>(
      plan.span * form_.terms() / form_.bands() * slab_ * slab_ * 2, threads);
  products_ = scratch_.add<uint32_t>(patches * form_.terms() * slab_, threads);
  sums_ = scratch_.add<uint32_t>(std::max(sums, patches * patch_sums_), threads);
}

void PatchStep::run(const RunContext& context) const {
  const int64_t blocks = plan_.blocks.tasks;
  context.team.parallel_for(blocks * plan_.shares.tasks, [&](int64_t index, int worker) {
    const Scratch& scratch = context.scratch;
    const int64_t first_patch = plan_.blocks.begin(index % blocks);
    const Task task{context,
                    first_patch,
                    plan_.blocks.end(index % blocks) - first_patch,
                    targets_.in(scratch, worker),
                    padding_.in(scratch, worker),
                    blank_.in(scratch, worker),
                    input_terms_.in(scratch, worker),
                    weight_terms_.in(scratch, worker),
                    products_.in(scratch, worker),
                    sums_.in(scratch, worker)};
    spread_inputs(task);
    const int64_t end_slab = plan_.shares.end(index / blocks);
    for (int64_t i = plan_.shares.begin(index / blocks); i < end_slab; ++i) {
      Slab slab = slab_at(task, i);
      for (int64_t first = 0; first < plan_.chunks; first += plan_.segment) {
        const int64_t end = std::min(first + plan_.segment, plan_.chunks);
        multiply(task, slab, first, end);
        gather(task, slab, first == 0, end == plan_.chunks);
      }
    }
  });
}

void PatchStep::spread_inputs(const Task& task) const {
  const auto& [depth, height, width] = geometry_.axes;
  const PatchPlan::Side down = plan_.down;
  const PatchPlan::Side across = plan_.across;
  const int64_t inputs = layout_.inputs;
  std::memset(task.padding, layer_.requantization.padding, to_size(inputs));
  InputTermsArgs args{.inputs = to_size(inputs),
                      .flip = layer_.requantization.flip,
                      .term_stride = to_size(term_stride_)};
  int64_t x = task.first_patch % across.patches * across.results;
  int64_t y = task.first_patch / across.patches % down.patches * down.results;
  int64_t image = task.first_patch / across.patches / down.patches;
  for (int64_t i = 0; i < task.patches; ++i) {
    const auto* const plane =
        task.context.input<uint8_t>(0) + image * height.input * width.input * inputs;
    args.to = task.input_terms + i / layer_.patches.tile * tile_stride_ +
              i % layer_.patches.tile * slab_ * 2;
    args.places = chunk_places_.data();
    for (int64_t ky = 0; ky < height.kernel; ky += down.taps) {
      for (int64_t kx = 0; kx < width.kernel; kx += across.taps) {
        const int64_t top = y + ky - height.pad;
        const int64_t left = x + kx - width.pad;
        const int64_t first = std::max<int64_t>(left, 0);
        const int64_t end = std::min(left + across.points, width.input);
        if (end - first < across.points || top < 0 || top + down.points > height.input) {
          std::fill_n(args.pixels, form_.terms(), task.padding);
        }
        const int64_t bottom = std::min(top + down.points, height.input);
        for (int64_t iy = std::max<int64_t>(top, 0); iy < bottom; ++iy) {
          for (int64_t ix = first; ix < end; ++ix) {
            args.pixels[(iy - top) * across.points + ix - left] =
                plane + (iy * width.input + ix) * inputs;
          }
        }
        form_.input_terms(args);
        args.places += plan_.piece_chunks;
      }
    }

    const size_t rows = to_size(std::min(down.results, height.output - y));
    const size_t pixels = to_size(std::min(across.results, width.output - x));
    task.targets[i] = {((image * height.output + y) * width.output + x) * pitch_,
                       across.points > 1 ? rows : 1, across.points > 1 ? pixels : rows};
    x += across.results;
    if (x < width.output) continue;
    x = 0;
    y += down.results;
    if (y < height.output) continue;
    y = 0;
    ++image;
  }
}

PatchStep::Slab PatchStep::slab_at(const Task& task, int64_t index) const {
  const Panels& panels = layer_.panels;
  const int64_t group = layer_.table.group;
  const int64_t panel = index / plan_.panel_slabs * layout_.panel;
  const int64_t within = index % plan_.panel_slabs * slab_;
  Slab slab{.column = panel + within, .width = layout_.panel_width(panel)};
  const int64_t columns = std::min(slab_, slab.width - within);
  slab.vectors = columns < slab_ ? 1 : 2;
  slab.outputs = to_size(std::min(columns, layout_.outputs - slab.column));
  slab.weights = panels.weights(panel) + within * group;
  slab.ahead = std::bit_cast<uintptr_t>(panels.weights(panel)) +
               to_size((slab.width + within) * layout_.depth());
  for (size_t i = 0; i < slab.outputs; ++i) {
    const size_t column = to_size(slab.column) + i;
    // The terms are those of the elements less 128.
    slab.starts[i] = layer_.requantization.starts[column] + 128 * panels.sums()[column];
    slab.multipliers[i] = layer_.requantization.multipliers[column];
    slab.offsets[i] = layer_.requantization.offsets[column];
  }
  for (int64_t k = 0; lacks_taps_ && k < slab_; k += group) {
    std::memcpy(task.blank + k * slab.width, panels.zeros(slab.column), to_size(columns * group));
  }
  return slab;
}

void PatchStep::spread_weights(const Task& task, const Slab& slab, int64_t band, int64_t first,
                               int64_t end) const {
  const int64_t taps = plan_.down.taps * plan_.across.taps;
  WeightTermsArgs args{.width = to_size(slab.width),
                       .vectors = slab.vectors,
                       .zeros = layer_.panels.zeros(slab.column)};
  const int64_t chunk_bytes = form_.terms() / form_.bands() * slab_ * slab_ * 2;
  const int64_t* depths = &tap_depths_[to_size(first / plan_.piece_chunks * taps)];
  int64_t next = first % plan_.piece_chunks * slab_;
  for (int64_t chunk = first; chunk < end; ++chunk) {
    const int64_t input = std::min(next, layout_.inputs - slab_);
    for (int64_t i = 0; i < taps; ++i) {
      args.taps[i] = depths[i] < 0 ? task.blank : slab.weights + (depths[i] + input) * slab.width;
    }
    args.repeated = to_size(next - input);
    args.to = task.weight_terms + (chunk - first) * chunk_bytes;
    form_.weight_terms[band](args);
    next += slab_;
    if (next < layout_.inputs) continue;
    next = 0;
    depths += taps;
  }
}

void PatchStep::multiply(const Task& task, Slab& slab, int64_t first, int64_t end) const {
  const int64_t band_terms = form_.terms() / form_.bands();
  const int64_t tiles = ceil_div(task.patches, layer_.patches.tile);
  for (int64_t band = 0; band < form_.bands(); ++band) {
    for (int64_t chunk = first; chunk < end; chunk += plan_.span) {
      const int64_t chunks = std::min(plan_.span, end - chunk);
      spread_weights(task, slab, band, chunk, chunk + chunks);
      form_.multiply({.inputs = task.input_terms + chunk_places_[to_size(chunk)] +
                                band * band_terms * term_stride_,
                      .term_stride = to_size(term_stride_),
                      .tile_stride = to_size(tile_stride_),
                      .weights = task.weight_terms,
                      .chunks = to_size(chunks),
                      .patches = to_size(task.patches),
                      .sums = task.products + band * band_terms * slab_,
                      .adds = chunk > first,
                      .ahead = slab.ahead,
                      .ahead_step = ahead_step_});
      slab.ahead += to_size(band_terms * tiles * chunks) * ahead_step_;
    }
  }
}

// For the first segment, the last, both or neither.
void PatchStep::gather(const Task& task, const Slab& slab, bool first, bool last) const {
  const Requantization& requantization = layer_.requantization;
  const bool stores =
      last && requantization.in_registers && (layer_.table.masks || slab.outputs == to_size(slab_));
  PatchResultArgs args{.starts_stride = first ? 0 : to_size(slab_),
                       .multipliers = slab.multipliers,
                       .offsets = slab.offsets,
                       .narrowing = requantization.ending.narrowing,
                       .row_stride = row_stride_,
                       .pixel_stride = pixel_stride_,
                       .mask = ~uint64_t{0} >> (64 - slab.outputs)};
  for (int64_t i = 0; i < task.patches; ++i) {
    const Target& target = task.targets[i];
    args.products = task.products + i * form_.terms() * slab_;
    args.sums = task.sums + i * patch_sums_;
    args.starts = first ? slab.starts : args.sums;
    args.out = stores ? task.context.output<uint8_t>() + target.place + slab.column : nullptr;
    args.rows = target.rows;
    args.pixels = target.pixels;
    form_.results(args);
    if (last && !stores) finish(task, slab, target, args.sums);
  }
}

void PatchStep::finish(const Task& task, const Slab& slab, const Target& target,
                       const uint32_t* sums) const {
  const Requantization& requantization = layer_.requantization;
  const RunContext& context = task.context;
  const size_t column = to_size(slab.column);
  for (size_t y = 0; y < target.rows; ++y) {
    const int64_t place = target.place + static_cast<int64_t>(y * row_stride_ + column);
    layer_.table.finish(
        {.sums = sums + y * to_size(plan_.across.results * slab_),
         .sums_stride = to_size(slab_),
         .pixels = target.pixels,
         .columns = slab.outputs,
         .multipliers = &requantization.multipliers[column],
         .offsets = &requantization.offsets[column],
         .residual = layer_.residual != 0 ? context.input<float>(layer_.residual) + place : nullptr,
         .ending = requantization.ending,
         .out = context.output<uint8_t>() + place * requantization.ending.bytes(),
         .out_stride = pixel_stride_});
    if (requantization.ending.kind != Ending::Kind::kFloats) continue;
    Destination{.out = context.output<float>(), .activation = layer_.activation}.activate(
        layer_.kernels, place, static_cast<int64_t>(pixel_stride_),
        static_cast<int64_t>(target.pixels), static_cast<int64_t>(slab.outputs));
  }
}

}  // namespace

std::unique_ptr<Step> bind_patches(const PatchLayer& layer, const Geometry& geometry,
                                   const BindContext& context) {
  const std::optional<PatchPlan> plan = plan_patches(layer, geometry, context.threads);
  return plan ? std::make_unique<PatchStep>(layer, geometry, *plan, context) : nullptr;
}

}  // namespace twite::cpu::int8_product

#endif
