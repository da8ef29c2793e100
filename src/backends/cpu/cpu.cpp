#include "backends/cpu/cpu.h"

#include <array>

#include "backends/cpu/half_product/half_product.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/paired/paired.h"
#include "backends/cpu/scalar_fallback.h"
#include "backends/cpu/winograd/winograd.h"
#include "backends/reference/reference.h"
#include "base/error.h"
#include "graph/visit.h"

namespace twite {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(Isa isa, const cpu::Kernels& kernels) : isa_(isa), kernels_(kernels) {}

  Isa isa() const { return isa_; }
  const cpu::Kernels& kernels() const { return kernels_; }
  const char* name() const override { return "cpu"; }

  bool takes_whole(const Graph& graph, const Node& node) const override {
    if (node.as<op::Quantized>() != nullptr) return cpu::takes_quantized(graph, node);
    return visit_op(
        [&](const auto& op) {
          if constexpr (requires { cpu::takes_whole(op, Type{}); }) {
            return cpu::takes_whole(op, graph.type(node.inputs[0]));
          }
          return false;
        },
        node.op);
  }

  std::unique_ptr<Kernel> compile(const Graph& graph, const Node& node,
                                  const CompileContext& context) const override {
    if (node.as<op::Quantized>() == nullptr && cpu::outgrows_tables(graph, node)) {
      return reference_backend().compile(graph, node, context);
    }
    if (base_tier(isa_) == Isa::kAvx512 && fills_half_a_vector(graph, node)) {
      return cpu_backend(Isa::kAvx2).compile(graph, node, context);
    }
    const cpu::Request request{graph, node, context, kernels_, isa_name(base_tier(isa_)), isa_};
    if (!context.is_off(kWinogradOptimization)) {
      if (cpu::KernelPtr kernel = cpu::compile_winograd(request)) return kernel;
    }
    if (cpu::KernelPtr kernel = cpu::compile_half_product(request)) return kernel;
    if (adds_beside_multiplies() && !context.is_off(kPairsOptimization)) {
      if (cpu::KernelPtr kernel = cpu::compile_paired(request)) return kernel;
    }
    cpu::KernelPtr tuned = visit_op(
        [&](const auto& op) -> cpu::KernelPtr {
          if constexpr (requires { cpu::compile(op, request); }) return cpu::compile(op, request);
          return nullptr;
        },
        node.op);
    return tuned ? std::move(tuned) : reference_backend().compile(graph, node, context);
  }

  const Backend& baseline() const override { return cpu_backend(built_isas()[0]); }

 private:
  // Such a convolution is faster on narrower vectors, whose loads and stores need no mask.
  bool fills_half_a_vector(const Graph& graph, const Node& node) const {
    return node.as<op::Conv>() != nullptr &&
           graph.type(node.outputs[0]).shape.back() == kernels_.lanes / 2;
  }

  Isa isa_;
  const cpu::Kernels& kernels_;
};

const CpuBackend& backend_for(Isa isa) {
  // Never destroyed: another thread may still be running a model when the process exits.
  static const auto* const kTiers = new std::array{
#if defined(__x86_64__)
      CpuBackend(Isa::kSse2, cpu::kSse2Kernels),
      CpuBackend(Isa::kAvx2, cpu::kAvx2Kernels),
      CpuBackend(Isa::kAvxVnni, cpu::kAvx2Kernels),
      CpuBackend(Isa::kAvx512, cpu::kAvx512Kernels),
      CpuBackend(Isa::kAvx512Vnni, cpu::kAvx512Kernels),
#elif defined(__aarch64__)
      CpuBackend(Isa::kNeon, cpu::kNeonKernels),
      CpuBackend(Isa::kDotProd, cpu::kNeonKernels),
      CpuBackend(Isa::kI8mm, cpu::kNeonKernels),
#elif defined(__arm__)
      CpuBackend(Isa::kNeon, cpu::kNeonKernels),
#else
      CpuBackend(Isa::kScalar, cpu::kScalarKernels),
#endif
  };
  for (const CpuBackend& tier : *kTiers) {
    if (tier.isa() == isa && isa_supported(isa)) return tier;
  }
  fail(Code::kUnsupported, "this processor or this build has no ", isa_name(isa), " kernels");
}

}  // namespace

const Backend& cpu_backend(Isa isa) { return backend_for(isa); }

const cpu::Kernels& cpu::kernels_of(Isa isa) { return backend_for(isa).kernels(); }

}  // namespace twite
