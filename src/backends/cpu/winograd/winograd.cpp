// Which convolutions take Winograd's method, and their weights.
#include "backends/cpu/winograd/winograd.h"

#include "backends/cpu/half_product/half_product.h"
#include "backends/cpu/winograd/layer.h"

namespace twite::cpu {
namespace {

const WinogradKernels& winograd_kernels([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (base_tier(isa) == Isa::kAvx512) return kAvx512Winograd;
  return base_tier(isa) == Isa::kAvx2 ? kAvx2Winograd : kSse2Winograd;
#elif defined(__aarch64__) || defined(__arm__)
  return kNeonWinograd;
#else
  return kScalarWinograd;
#endif
}

const WinogradForm* form_for(const Window& window, const WinogradKernels& winograd) {
  const auto is_one = [](int64_t stride) { return stride == 1; };
  if (window.rank() > 2 || !std::ranges::all_of(window.stride, is_one)) return nullptr;
  const int64_t columns = std::ranges::max(window.kernel);
  for (const WinogradForm& form : winograd.forms) {
    if (form.columns == columns && form.rows * columns == element_count(window.kernel)) {
      return &form;
    }
  }
  return nullptr;
}

// The weights are packed for one method, so the choice cannot wait for sizes that are bound later.
// Those count as one small image. Should it be smaller still, the layer takes at most about twice
// as long as reading its weights does.
bool clearly_wins(const WinogradLayer& layer, int64_t groups, const Request& request) {
  constexpr int64_t kUnknownSide = 16;
  const Window& window = layer.window;
  const Shape& result = request.graph.type(request.node.outputs[0]).shape;
  auto pixels = static_cast<double>(result[0].constant().value_or(1));
  double patches = pixels;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t side = result[to_size(axis + 1)].constant().value_or(kUnknownSide);
    pixels *= static_cast<double>(side);
    patches *= static_cast<double>(patches_along(side, window.kernel[axis], window.dilation[axis]));
  }

  // Times are in multiply-adds of a vector.
  constexpr double kTransformCost = 9;  // For a vector of a patch's term, either way.
  constexpr double kWeightCost = 3;     // For a vector of the weights' terms.
  constexpr int64_t kTapCost = 2;       // For a vector of the direct product to turn to a tap.
  // The direct product is nearly twice as fast in 16 bits.
  const Precision precision = request.context.precision;
  const bool may_halve = precision != Precision::kF32 && precision == half_precision(request.isa);
  const double margin = may_halve ? 1.9 : 1.15;
  const auto vectors = [&](int64_t channels) {
    return static_cast<double>(ceil_div(channels, layer.kernels.lanes));
  };
  const Packing& packing = layer.packing;
  const auto inputs = static_cast<double>(packing.inputs);
  const double product = inputs * vectors(packing.outputs) * patches;
  const double weights =
      inputs * vectors(packing.padded_outputs) * (layer.holds_terms ? 1 : kWeightCost);
  const double transforms =
      kTransformCost * patches * (vectors(packing.inputs) + vectors(packing.outputs));
  const double cost = static_cast<double>(term_count(layer.form) * packing.groups) *
                      (product + weights + transforms);
  const double direct = static_cast<double>(packing.taps * (layer.inputs + kTapCost * groups)) *
                        vectors(layer.outputs / groups) * pixels;
  return margin * cost < direct;
}

Packing term_packing(const Packing& like, int64_t taps, int64_t chunk) {
  return {like.groups, like.outputs, like.inputs, taps, round_up(like.outputs, kTermPanel),
          kTermPanel,  chunk};
}

// Groups that are narrower than a vector are joined until they fill one, with zeros for weights
// between them.
Packing joined_groups(int64_t groups, const Dims& weights, int64_t lanes) {
  const int64_t width = weights[0] / groups;
  if (groups == 1 || width != weights[1] || lanes % width != 0) return {groups, width, weights[1]};
  return {ceil_div(weights[0], lanes), lanes, lanes};
}

void pack_joined(const Packing& packing, const WeightOrder& order, const Constant& weights,
                 float* packed, Team& team) {
  const int64_t width = weights.shape()[1];
  if (order.by_input || width == packing.inputs) return pack(packing, order, weights, packed, team);
  const int64_t row = packing.inputs * packing.taps;
  const Buffer joined(byte_size(DType::kF32, packing.groups * packing.outputs * row));
  std::fill_n(joined.data(), joined.size(), std::byte{0});
  const Tensor given = weights.load();
  for (int64_t output = 0; output < weights.shape()[0]; ++output) {
    const int64_t input = output % packing.inputs / width * width;
    std::copy_n(given.as<float>() + output * width * packing.taps, width * packing.taps,
                joined.as<float>() + output * row + input * packing.taps);
  }
  pack(packing, order, joined.as<float>(), packed, team);
}

void make_terms(const WinogradLayer& layer, const Constant& weights, float* terms, Team& team) {
  const Packing plain =
      term_packing(layer.packing, element_count(layer.window.kernel), layer.packing.inputs);
  const int64_t floats = plain.inputs * kTermPanel;
  const Buffer room(byte_size(DType::kF32, plain.floats() + term_room(layer.form) * floats));
  pack_joined(plain, layer.order, weights, room.as<float>(), team);
  for (int64_t panel = 0; panel < plain.groups * layer.panels(); ++panel) {
    float* to = terms + panel * layer.packing.taps * floats;
    for_weight_terms(layer.form, room.as<float>() + panel * plain.taps * floats, floats,
                     room.as<float>() + plain.floats(),
                     [&](int first, int count, const float* planes) {
                       std::copy_n(planes, count * floats, to + first * floats);
                     });
  }
}

template <class Convolution>
KernelPtr by_winograd(const Convolution& op, const Request& request) {
  constexpr bool kTransposed = std::is_same_v<Convolution, op::ConvTranspose>;
  // The planes of a chunk's terms, and those that they are made from, fit the level 1 cache.
  constexpr int64_t kChunkInputs = 32;
  constexpr int64_t kMostExtraFloats = 128 << 10;  // That holding the terms may cost.
  // Narrower weights that train have kernels of their own, in unpacked_conv.cpp.
  constexpr int64_t kLeastTrainedChannels = 16;
  const WinogradKernels& winograd = winograd_kernels(request.isa);
  const WinogradForm* form = form_for(op.window, winograd);
  const Constant* weights = request.constant(1);
  std::optional<Dims> known = constant_dims(request.operand(1).shape);
  if (!request.on_float32() || form == nullptr || !known || element_count(*known) == 0 ||
      (op.groups != 1 && (kTransposed || weights == nullptr))) {
    return nullptr;
  }
  Dims& shape = *known;
  if (kTransposed) std::swap(shape[0], shape[1]);
  const bool is_narrow = std::min(shape[0], shape[1]) < kLeastTrainedChannels;
  if (shape[1] == 1 || (weights == nullptr && is_narrow)) return nullptr;

  const int64_t taps = element_count(op.window.kernel);
  const Packing plain =
      term_packing(joined_groups(op.groups, shape, request.kernels.lanes), taps, kChunkInputs);
  WinogradLayer layer{request.kernels,      winograd, *form, op.window,     op.epilogue,
                      shape[1] * op.groups, shape[0], plain, all_taps(taps)};
  layer.order.by_input = kTransposed;
  if (kTransposed) std::ranges::reverse(layer.order.taps);
  layer.holds_terms =
      weights != nullptr && plain.floats() / taps <= kMostExtraFloats / (term_count(*form) - taps);
  if (!clearly_wins(layer, op.groups, request)) return nullptr;
  if (layer.holds_terms) layer.packing = term_packing(plain, term_count(*form), plain.inputs);

  std::string name = str("winograd ", join(op.window.kernel, "x"), ' ', request.tier);
  if (weights == nullptr) return make_kernel<WinogradStep>(std::move(name), std::move(layer));
  const auto fill = [&](std::byte* bytes) {
    auto* floats = static_cast<float*>(static_cast<void*>(bytes));
    if (layer.holds_terms) return make_terms(layer, *weights, floats, request.context.team);
    pack_joined(plain, layer.order, *weights, floats, request.context.team);
  };
  // No other form of a constant starts with this number.
  layer.weights = request.context.weights.get(
      *weights, {-layer.packing.taps, request.kernels.lanes, kTransposed ? 0 : op.groups},
      byte_size(DType::kF32, layer.packing.floats()), fill);
  return make_kernel<WinogradStep>(std::move(name), std::move(layer), 1);
}

}  // namespace

KernelPtr compile_winograd(const Request& request) {
  if (const auto* conv = request.node.as<op::Conv>()) return by_winograd(*conv, request);
  if (const auto* back = request.node.as<op::ConvTranspose>()) return by_winograd(*back, request);
  return nullptr;
}

}  // namespace twite::cpu
