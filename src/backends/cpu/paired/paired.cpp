// Which products go in pairs, and their weights.
#include "backends/cpu/paired/paired.h"

#include <atomic>

#include "backends/cpu/paired/layer.h"

namespace twite::cpu {
namespace {

// In cycles: so many for a chunk, and so many more for each of its steps.
struct Cycles {
  double fixed;
  double each;

  double of(int64_t steps) const { return fixed + each * static_cast<double>(steps); }
};

struct PairedTier {
  const PairedKernels& kernels;
  int64_t chunk_steps;  // Short tiles need their panel in the level 1 cache.
  Cycles plain;         // These two are for a pixel and a vector of results.
  Cycles paired;
  Cycles preparing;  // For a pixel, and with several taps also:
  Cycles gathering;
  double margin;  // For cores that another thread shares.
};

// The times are from a Zen 3 and a Zen 5.
std::optional<PairedTier> paired_tier([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (base_tier(isa) == Isa::kAvx2) {
    return PairedTier{kAvx2Paired, 256, {4.5, 0.52}, {6, 0.435}, {15, 0.7}, {0, 0.6}, 1.04};
  }
  if (base_tier(isa) == Isa::kAvx512) {
    return PairedTier{kAvx512Paired, 1024, {0, 0.53}, {3.3, 0.367}, {35, 0.3}, {0, 0.2}, 1.18};
  }
#endif
  return std::nullopt;
}

// Preparing a pixel must cost less than its results save. Only a few rows are bound by memory, but
// the next variant may have more.
bool pairs_pay(const PairedTier& tier, const Packing& packing, const Request& request) {
  constexpr int64_t kLeastRows = 6;
  const std::optional<int64_t> results =
      product(request.graph.type(request.node.outputs[0]).shape).constant();
  const bool few_rows =
      !request.context.is_variant && results && *results / kLeastRows < packing.outputs;
  const int64_t last_chunk = (packing.inputs - 1) % packing.chunk + 1;
  if (last_chunk * packing.taps < 3 || few_rows) return false;
  const int64_t steps = packing.chunk_depth(0) * packing.taps;
  const double vectors =
      2 * static_cast<double>(packing.padded_outputs) / static_cast<double>(packing.panel);
  const double preparing =
      tier.preparing.of(steps) + (packing.taps > 1 ? tier.gathering.of(steps) : 0);
  return tier.margin * (vectors * tier.paired.of(steps) + preparing) <
         vectors * tier.plain.of(steps);
}

KernelPtr in_pairs(const std::string& name, const std::optional<Window>& window,
                   const Epilogue& epilogue, int64_t outputs, int64_t inputs,
                   const WeightOrder& order, const Request& request) {
  const std::optional<PairedTier> tier = paired_tier(request.isa);
  if (!tier || inputs == 0) return nullptr;
  const PairedKernels* paired = &tier->kernels;
  Packing packing = choose_packing(request.kernels, 1, outputs, inputs, order.stored_taps);
  packing.panel = int64_t{2} * request.kernels.lanes;
  packing.chunk = choose_chunk(inputs, order.stored_taps, tier->chunk_steps);
  if (!pairs_pay(*tier, packing, request)) return nullptr;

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
  layer.weights = request.context.weights.get(
      weights, {-1, packing.panel, packing.chunk, order.by_input ? 1 : 0},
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
