// Which convolutions take Winograd's method, and their weights.
#include "backends/cpu/winograd/winograd.h"

#include "backends/cpu/winograd/layer.h"

namespace twite::cpu {
namespace {

constexpr int64_t kWindowTaps = 9;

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

// The terms are four times as large as the weights, in memory and to load. So a layer may have
// little more of them than a level 2 cache holds, be that cache ever so large or not known.
bool has_few_weights(const WinogradLayer& layer) {
  const size_t cache = std::clamp<size_t>(l2_cache_bytes(), 512 << 10, 1 << 20);
  const auto most = static_cast<int64_t>((cache + cache / 4) / sizeof(float));
  return layer.inputs <= most && layer.outputs <= most && layer.floats() <= most;
}

// Only one form of the weights is held, so the choice cannot wait for sizes that are bound later.
// Those count as one small image. Should it be smaller still, few weights keep the loss to some
// microseconds.
bool clearly_wins(const WinogradLayer& layer, const Shape& result) {
  constexpr int64_t kUnknownSide = 16;
  const auto batch = static_cast<double>(result[0].constant().value_or(1));
  double pixels = batch;
  double patches = batch;
  for (const size_t axis : {1, 2}) {
    const int64_t side = result[axis].constant().value_or(kUnknownSide);
    pixels *= static_cast<double>(side);
    patches *= static_cast<double>(ceil_div(side, kPatchOutputs));
  }

  // Times are in multiply-adds of a vector.
  constexpr double kTransformCost = 400;  // For a vector of a patch's channels, either way.
  constexpr double kFetchCost = 0.75;     // For a float of the weights, once in a run.
  constexpr double kMargin = 1.25;
  const auto lanes = static_cast<double>(layer.kernels.lanes);
  const auto depth = static_cast<double>(layer.depth());
  const double vectors = static_cast<double>(layer.padded_outputs()) / lanes;
  const double direct =
      static_cast<double>(kWindowTaps * layer.inputs) * vectors * (pixels + kFetchCost * lanes);
  const double product = kPatchTerms * depth * vectors * (patches + kFetchCost * lanes);
  const double transforms = kTransformCost * patches * (depth / lanes + vectors);
  return kMargin * (product + transforms) < direct;
}

// Reads and transforms the weights a panel at a time, or finds that done already.
std::shared_ptr<const Buffer> terms_of(const Constant& weights, const WinogradLayer& layer,
                                       const CompileContext& context) {
  const int64_t row = layer.inputs * kWindowTaps;
  const auto fill = [&](std::byte* terms) {
    const Buffer room(byte_size(DType::kF32, 2 * layer.panel() * row));
    float* rows = room.as<float>();
    float* panel = rows + layer.panel() * row;
    for (int64_t output = 0; output < layer.outputs; output += layer.panel()) {
      const int64_t columns = std::min(layer.panel(), layer.outputs - output);
      const size_t width = to_size(layer.panel_width(output));
      weights.read(output * row, columns * row, rows);
      layer.kernels.panel_of_columns(rows, to_size(row), to_size(row), to_size(columns), width,
                                     panel);
      layer.winograd.transform_weights(
          panel, to_size(layer.inputs), to_size(layer.depth()), width,
          static_cast<float*>(static_cast<void*>(terms)) + layer.offset(output));
    }
  };
  // No other form of a constant starts with this number.
  return context.weights.get(weights, {-kPatchTerms, layer.kernels.lanes, layer.inputs},
                             byte_size(DType::kF32, layer.floats()), fill);
}

}  // namespace

KernelPtr compile_winograd(const op::Conv& op, const Request& request) {
  const Constant* weights = request.constant(1);
  const Dims ones{1, 1};
  if (!request.on_float32() || weights == nullptr || op.groups != 1 ||
      op.window.kernel != Dims{3, 3} || op.window.stride != ones || op.window.dilation != ones) {
    return nullptr;
  }
  WinogradLayer layer{request.kernels, winograd_kernels(request.isa), op.window,
                      op.epilogue,     weights->shape()[1],           weights->shape()[0]};
  const Shape& result = request.graph.type(request.node.outputs[0]).shape;
  if (!has_few_weights(layer) || !clearly_wins(layer, result)) return nullptr;
  layer.terms = terms_of(*weights, layer, request.context);
  return make_kernel<WinogradStep>(str("winograd 3x3 ", request.tier), std::move(layer), 1);
}

}  // namespace twite::cpu
