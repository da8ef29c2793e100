#if defined(__x86_64__)

#include "backends/cpu/int8_product/winograd/plan.h"

namespace twite::cpu::int8_product {
namespace {

// In cycles. A product is that of two vectors of 16 bits, or of as many bytes.
constexpr double kTermProduct = 0.55;
constexpr double kWidenedProduct = 0.58;
constexpr double kByteProduct = 0.43;
constexpr double kVnniProduct = 0.26;
constexpr double kDirectStoreDepth = 16;  // As much depth takes as long as storing a sum.
// These three are for a vector of terms.
constexpr double kInputTerm = 3;
constexpr double kWeightTerm = 1.5;
constexpr double kResultTerm = 3;
constexpr double kPatchStart = 50;  // For a piece of a patch, or for its results in a slab.
// With VNNI the transforms weigh more, and by how much depends on the core.
constexpr double kMargin = 1.08;
constexpr double kVnniMargin = 1.3;

// Each block makes the weights' terms anew, which these many patches pay for. The terms of its
// inputs are read in order, and may come from the level 3 cache.
constexpr int64_t kLeastBlockPatches = 24;
constexpr int64_t kMostBlockPatches = 60;
constexpr int64_t kBlockTermBytes = 1 << 20;
// A span's weights take at most this much of the level 1 cache.
constexpr int64_t kSpanBytes = 24 << 10;

double real(int64_t count) { return static_cast<double>(count); }

PatchPlan::Side side_of(const Geometry::Axis& axis, const PatchForm& form, bool transformed) {
  PatchPlan::Side side;
  if (transformed) side = {kPoints, form.taps, int64_t{kPoints} + 1 - form.taps};
  side.pieces = ceil_div(axis.kernel, side.taps);
  side.patches = ceil_div(axis.output, side.results);
  return side;
}

void cut_depth(const PatchLayer& layer, PatchPlan& plan) {
  const PatchForm& form = *plan.form;
  const int64_t chunk = int64_t{2} * layer.table.lanes;
  plan.piece_chunks = ceil_div(layer.panels.layout().inputs, chunk);
  plan.chunks = plan.down.pieces * plan.across.pieces * plan.piece_chunks;
  const int64_t chunk_weight = plan.down.taps * plan.across.taps * chunk * layer.largest_weight;
  const bool whole = layer.heaviest_column < form.weight_limit();
  const int64_t most = whole ? plan.chunks : (form.weight_limit() - 1) / chunk_weight;
  const int64_t chunk_bytes = form.terms() / form.bands() * chunk * chunk * 2;
  // A tile's sums are loaded and stored for each span, which one chunk would not pay for.
  const int64_t longest = std::min(std::max<int64_t>(kSpanBytes / chunk_bytes, 2), most);
  plan.span = ceil_div(plan.chunks, ceil_div(plan.chunks, longest));
  plan.segment = most >= plan.chunks ? plan.chunks : most / plan.span * plan.span;
}

double task_cycles(const PatchPlan& plan, int64_t patches, int64_t slabs) {
  const double terms = real(plan.form->terms());
  const double inputs = terms * real(plan.chunks) * kInputTerm +
                        real(plan.down.pieces * plan.across.pieces) * kPatchStart;
  const double results =
      real(ceil_div(plan.chunks, plan.segment)) * (2 * terms * kResultTerm + kPatchStart);
  return real(patches) * (inputs + real(slabs) * results) +
         real(slabs) * plan.weight_vectors * (kWeightTerm + real(patches) * kTermProduct);
}

// Threads that share the slabs each make the inputs' terms, and those that share the patches each
// make the weights'.
void cut_tasks(const PatchLayer& layer, int threads, PatchPlan& plan) {
  const int64_t patch_bytes = plan.form->terms() * plan.chunks * 4 * layer.table.lanes;
  const int64_t most =
      std::clamp(kBlockTermBytes / patch_bytes, kLeastBlockPatches, kMostBlockPatches);
  const int64_t fewest = ceil_div(plan.patches, most);
  for (int64_t shares = 1; shares <= std::min<int64_t>(threads, plan.slabs); ++shares) {
    const int64_t blocks = std::min(round_up(fewest, threads / shares), plan.patches);
    const double each =
        task_cycles(plan, ceil_div(plan.patches, blocks), ceil_div(plan.slabs, shares));
    const double cycles = each * real(ceil_div(blocks * shares, threads));
    if (shares > 1 && cycles >= plan.cycles) continue;
    plan.cycles = cycles;
    plan.blocks = {plan.patches, blocks};
    // More shares serve only for polling.
    const auto for_polling = static_cast<int64_t>(each / real(kMostTaskCost)) + 1;
    plan.shares = {plan.slabs, std::min(shares * for_polling, plan.slabs)};
  }
}

}  // namespace

std::optional<PatchPlan> plan_patches(const PatchLayer& layer, const Geometry& geometry,
                                      int threads) {
  const PanelLayout& layout = layer.panels.layout();
  const auto& [depth, height, width] = geometry.axes;
  const bool vnni = layer.patches.vnni;
  const int64_t slab = int64_t{2} * layer.table.lanes;
  const double direct = real(geometry.pixels()) * (real(layout.depth()) + kDirectStoreDepth) *
                        real(layout.columns()) / real(slab) *
                        (vnni                 ? kVnniProduct
                         : layer.table.widens ? kWidenedProduct
                                              : kByteProduct);
  double to_beat = direct / (vnni ? kVnniMargin : kMargin);

  std::optional<PatchPlan> best;
  for (const PatchForm& form : layer.patches.forms) {
    const bool upright = height.kernel > width.kernel;
    PatchPlan plan{.form = &form,
                   .down = side_of(height, form, form.axes == 2 || upright),
                   .across = side_of(width, form, form.axes == 2 || !upright)};
    plan.patches = geometry.batch * plan.down.patches * plan.across.patches;
    if (plan.patches == 0) continue;
    plan.panel_slabs = ceil_div(layout.panel, slab);
    plan.slabs = layout.outputs / layout.panel * plan.panel_slabs +
                 ceil_div(layout.outputs % layout.panel, slab);
    cut_depth(layer, plan);
    plan.weight_vectors = real(form.terms() * plan.chunks * slab);
    cut_tasks(layer, 1, plan);
    if (plan.cycles >= to_beat) continue;
    to_beat = plan.cycles;
    best = plan;
  }
  if (best && threads > 1 && best->cycles > 2 * real(kLeastTaskCost)) {
    cut_tasks(layer, threads, *best);
  }
  return best;
}

}  // namespace twite::cpu::int8_product

#endif
