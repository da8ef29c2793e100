// Which products go in pairs, and their weights.
#include "backends/cpu/paired/paired.h"

#include <atomic>

#include "backends/cpu/paired/layer.h"

namespace twite::cpu {
namespace {

const PairedKernels* paired_kernels([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (base_tier(isa) == Isa::kAvx512) return &kAvx512Paired;
#endif
  return nullptr;
}

// Preparing a pixel must cost less than its results save. Only a few rows are bound by memory, but
// the next variant may have more.
bool pairs_pay(const Packing& packing, const Request& request) {
  constexpr int64_t kLeastRows = 6;
  const std::optional<int64_t> results =
      product(request.graph.type(request.node.outputs[0]).shape).constant();
  const bool few_rows =
      !request.context.is_variant && results && *results / kLeastRows < packing.outputs;
  const int64_t last_chunk = (packing.inputs - 1) % packing.chunk + 1;
  if (last_chunk * packing.taps < 3 || few_rows) return false;

  // Cycles for one pixel and one chunk. The margin is for cores that another thread shares.
  constexpr double kMargin = 1.18;
  const auto steps = static_cast<double>(packing.chunk_depth(0) * packing.taps);
  const double vectors = static_cast<double>(packing.padded_outputs) / kPairedLanes;
  const double preparing = 35 + steps * (packing.taps == 1 ? 0.3 : 0.5);
  return kMargin * (1.1 * vectors * (steps / 3 + 3) + preparing) < 1.06 * vectors * steps / 2;
}

KernelPtr in_pairs(const std::string& name, const std::optional<Window>& window,
                   const Epilogue& epilogue, int64_t outputs, int64_t inputs,
                   const WeightOrder& order, const Request& request) {
  const PairedKernels* paired = paired_kernels(request.isa);
  if (paired == nullptr || inputs == 0) return nullptr;
  Packing packing = choose_packing(request.kernels, 1, outputs, inputs, order.stored_taps);
  packing.panel = kPairedPanel;
  if (!pairs_pay(packing, request)) return nullptr;

  PairedLayer layer{request.kernels, *paired, window, epilogue, packing};
  const Constant& weights = *request.constant(1);
  Team& team = request.context.team;
  const auto fill = [&](std::byte* bytes) {
    auto* all = static_cast<float*>(static_cast<void*>(bytes));
    pack(packing, order, weights, all, team);
    std::atomic<bool> balanced = true;
    team.parallel_for(ceil_div(inputs, packing.chunk), [&](int64_t chunk, int /*worker*/) {
      const FlushToZero flush;
      const int64_t input = chunk * packing.chunk;
      if (!paired->balance(all + packing.offset(0, input, 0),
                           to_size(packing.chunk_depth(input) * packing.taps), to_size(outputs),
                           layer.scales(all, input))) {
        balanced = false;
      }
    });
    all[layer.floats() - 1] = balanced ? 1 : 0;
  };
  // Winograd's forms start with minus their terms, and all others with a count.
  layer.weights = request.context.weights.get(weights, {-1, packing.chunk, order.by_input ? 1 : 0},
                                              byte_size(DType::kF32, layer.floats()), fill);
  if (layer.weights->as<float>()[layer.floats() - 1] == 0) return nullptr;
  return make_kernel<PairedStep>(str("paired ", name, ' ', request.tier), std::move(layer), 1);
}

KernelPtr in_pairs(const op::MatMul& op, const Request& request) {
  const Constant* b = request.constant(1);
  if (!request.on_float32() || b == nullptr || op.transpose_a) return nullptr;
  const Dims& shape = b->shape();
  const int rank = shape.size();
  if (element_count(shape, 0, rank - 2) != 1) return nullptr;
  return in_pairs("matmul", {}, op.epilogue, shape[rank - (op.transpose_b ? 2 : 1)],
                  shape[rank - (op.transpose_b ? 1 : 2)], {.by_input = !op.transpose_b}, request);
}

KernelPtr in_pairs(const op::Conv& op, const Request& request) {
  const Constant* weights = request.constant(1);
  if (!request.on_float32() || weights == nullptr || op.groups != 1) return nullptr;
  return in_pairs(join(op.window.kernel, "x"), op.window, op.epilogue, weights->shape()[0],
                  weights->shape()[1], all_taps(element_count(op.window.kernel)), request);
}

}  // namespace

KernelPtr compile_paired(const Request& request) {
  if (const auto* matmul = request.node.as<op::MatMul>()) return in_pairs(*matmul, request);
  if (const auto* conv = request.node.as<op::Conv>()) return in_pairs(*conv, request);
  return nullptr;
}

}  // namespace twite::cpu
