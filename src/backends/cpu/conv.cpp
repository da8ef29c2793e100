// Convolution and its transpose, as products.
#include "backends/cpu/depthwise.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/phases.h"
#include "backends/cpu/product.h"
#include "backends/cpu/unpacked_conv.h"

namespace twite::cpu {
namespace {

struct Phase {
  WindowPhase window;
  WeightOrder order;
  std::shared_ptr<const Buffer> packed;
};

struct Convolution {
  const Kernels& kernels;
  Window window;
  int64_t groups;
  Epilogue epilogue;
  std::vector<Phase> phases;

  bool spreads_rows() const { return phases.size() == 1 && !epilogue.residual; }
  bool takes_strips() const { return phases[0].packed != nullptr; }

  Packing packing(const Phase& phase, const Dims& weights) const {
    const bool by_input = phase.order.by_input;
    return choose_packing(kernels, groups, by_input ? weights[1] : weights[0] / groups,
                          by_input ? weights[0] / groups : weights[1],
                          std::ssize(phase.order.taps));
  }
};

Phase phase_of(const Window& whole, const WindowPhase& part, bool transposed) {
  return {part, {transposed, element_count(whole.kernel), part.taps}};
}

class ConvStep final : public Step {
 public:
  ConvStep(const Convolution& conv, const BindContext& context) : conv_(conv) {
    // A phase's pixels lie apart, so an activation outside the registers waits for all phases.
    const Unary& activation = conv.epilogue.activation;
    if (conv.phases.size() > 1 && !activation.is_identity() && activation.fn != UnaryFn::kClamp) {
      constexpr int64_t kActivationCost = 4;
      late_ = split_work(element_count(context.outputs[0]), kActivationCost, context.threads);
    }
    const Geometry whole = window_geometry(conv.window, context);
    for (const Phase& phase : conv.phases) {
      const Geometry geometry = phase.window.geometry(whole);
      if (geometry.pixels() == 0) continue;
      // The phases run one after another, so they share the scratch.
      ScratchLayout scratch;
      const Packing packing = conv.packing(phase, context.inputs[1]);
      const auto packed = scratch.add<float>(phase.packed ? 0 : packing.floats());
      parts_.push_back(
          {phase,
           packing,
           packed,
           {conv.kernels, packing, geometry, context.threads, scratch, context.pitch}});
      scratch_size_.cover(scratch.size());
    }
  }

  ScratchSize scratch_size() const override { return scratch_size_; }

  void run(const RunContext& context) const override {
    const Destination whole = Destination::of(conv_.epilogue, context);
    Destination destination = whole;
    if (late_) destination.activation = {};
    for (const Part& part : parts_) {
      const Phase& phase = part.phase;
      float* packed = phase.packed ? phase.packed->as<float>() : part.packed.in(context.scratch);
      if (!phase.packed) {
        pack(part.packing, phase.order, context.input<float>(1), packed, context.team);
      }
      part.product.run({context.input<float>(0), packed, destination}, context.scratch,
                       context.team);
    }
    if (!late_) return;
    late_->run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      whole.activate(conv_.kernels, begin, 1, end - begin, 1);
    });
  }

 private:
  struct Part {
    const Phase& phase;
    Packing packing;
    ScratchSlot<float> packed;
    Product product;
  };

  const Convolution& conv_;
  std::vector<Part> parts_;
  std::optional<Split> late_;
  ScratchSize scratch_size_;
};

KernelPtr finish(const char* kind, Convolution conv, const Request& request) {
  const Constant* weights = request.constant(1);
  for (Phase& phase : conv.phases) {
    if (weights == nullptr) break;
    phase.packed = pack_constant(conv.packing(phase, weights->shape()), phase.order, *weights,
                                 request.context);
  }
  std::string name = str(kind, join(conv.window.kernel, "x"), ' ', request.tier);
  return make_kernel<ConvStep>(std::move(name), std::move(conv), weights ? 1 : -1);
}

}  // namespace

KernelPtr compile(const op::Conv& op, const Request& request) {
  if (!request.on_float32()) return nullptr;
  if (KernelPtr depthwise = compile_depthwise(op, request)) return depthwise;
  if (KernelPtr unpacked = compile_unpacked(op, request)) return unpacked;
  Phase all = phase_of(op.window, whole_phase(op.window), false);
  return finish(op.groups > 1 ? "grouped " : "direct ",
                {request.kernels, op.window, op.groups, op.epilogue, {std::move(all)}}, request);
}

KernelPtr compile(const op::ConvTranspose& op, const Request& request) {
  if (!request.on_float32()) return nullptr;
  if (KernelPtr depthwise = compile_depthwise(op, request)) return depthwise;
  if (KernelPtr unpacked = compile_unpacked(op, request)) return unpacked;
  Convolution conv{request.kernels, op.window, op.groups, op.epilogue};
  for (const WindowPhase& phase : transposed_phases(op.window)) {
    conv.phases.push_back(phase_of(op.window, phase, true));
  }
  if (conv.phases.empty()) return nullptr;
  return finish("phased ", std::move(conv), request);
}

}  // namespace twite::cpu
