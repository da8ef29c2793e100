// Which convolutions may go by patches.
#include "backends/cpu/int8_product/winograd/winograd.h"

#include "backends/cpu/int8_product/winograd/plan.h"

namespace twite::cpu::int8_product {

#if defined(__x86_64__)

namespace {

constexpr int64_t kUnknownSide = 16;
// A longer side counts as this, so that no count of pixels overflows.
constexpr int64_t kLongestSide = int64_t{1} << 16;
// Up to this depth, the sizes of a column's weights add up within 32 bits.
constexpr int64_t kMostWeighedDepth = int64_t{1} << 24;

const PatchKernels& patch_kernels(Isa isa, const Table& table) {
  switch (isa) {
    case Isa::kAvx512Vnni:
      return kAvx512VnniPatches;
    case Isa::kAvx512:
      return kAvx512Patches;
    case Isa::kAvxVnni:
      return kAvxVnniPatches;
    case Isa::kAvx2:
      return table.group == 4 ? kAvx2FoursPatches : kAvx2Patches;
    default:
      return kSse2Patches;
  }
}

int64_t heaviest_column(const PatchKernels& kernels, const Panels& panels, Team& team) {
  const PanelLayout& layout = panels.layout();
  std::vector<uint32_t> found(to_size(layout.panels()));
  const auto weigh = [&](int64_t begin, int64_t end, int /*worker*/) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t column = i * layout.panel;
      found[to_size(i)] =
          kernels.heaviest(panels.weights(column), panels.zeros(column),
                           to_size(layout.panel_width(column)), to_size(layout.depth()));
    }
  };
  split_work(layout.panels(), layout.depth() * layout.panel / 8, team.size()).run(team, weigh);
  return std::ranges::max(found);
}

}  // namespace

std::optional<PatchLayer> patch_layer(const QuantizedNode& node, const Request& request,
                                      const Table& table, const Panels& panels,
                                      const Requantization& requantization) {
  const auto& conv = std::get<op::Conv>(node.inner);
  const Window& window = conv.window;
  const PanelLayout& layout = panels.layout();
  const auto is_one = [](int64_t step) { return step == 1; };
  if (conv.groups != 1 || window.rank() > 2 || std::ranges::all_of(window.kernel, is_one) ||
      !std::ranges::all_of(window.stride, is_one) ||
      !std::ranges::all_of(window.dilation, is_one) || layout.inputs < int64_t{2} * table.lanes ||
      layout.inputs % table.group != 0 || layout.depth() > kMostWeighedDepth) {
    return std::nullopt;
  }

  PatchLayer layer{patch_kernels(request.isa, table),
                   table,
                   request.kernels,
                   panels,
                   requantization,
                   node.activation,
                   conv.epilogue.residual ? node.operands.size() - 1 : 0};
  for (int64_t column = 0; column < layout.outputs; ++column) {
    const int64_t zero = *panels.zeros(column);  // NOLINT(*-signed-char-misuse)
    layer.largest_weight = std::max({layer.largest_weight, 127 - zero, zero + 128});
  }
  const Shape& result = request.graph.type(request.node.outputs[0]).shape;
  Geometry geometry{.batch = std::min(result[0].constant().value_or(1), kLongestSide)};
  for (int i = 0; i < window.rank(); ++i) {
    geometry.axes[to_size(3 - window.rank() + i)] = {
        .output = std::min(result[to_size(i + 1)].constant().value_or(kUnknownSide), kLongestSide),
        .kernel = window.kernel[i]};
  }
  const std::optional<PatchPlan> plan = plan_patches(layer, geometry, 1);
  if (!plan) return std::nullopt;
  layer.heaviest_column = layout.depth() * layer.largest_weight;
  if (layer.heaviest_column >= plan->form->weight_limit()) {
    layer.heaviest_column = heaviest_column(layer.patches, panels, request.context.team);
    if (!plan_patches(layer, geometry, 1)) return std::nullopt;  // Segments cost more.
  }
  return layer;
}

#else

std::optional<PatchLayer> patch_layer(const QuantizedNode& /*node*/, const Request& /*request*/,
                                      const Table& /*table*/, const Panels& /*panels*/,
                                      const Requantization& /*requantization*/) {
  return std::nullopt;
}

std::unique_ptr<Step> bind_patches(const PatchLayer& /*layer*/, const Geometry& /*geometry*/,
                                   const BindContext& /*context*/) {
  return nullptr;
}

#endif

}  // namespace twite::cpu::int8_product
