// Convolution and its transpose, as products.
//
// A transposed convolution with stride s is s plain ones along each axis. Each of these phases has
// every s-th output, and the taps that reach it, so nothing is multiplied by an inserted zero.
#include <numeric>

#include "backends/cpu/depthwise.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/product.h"
#include "backends/cpu/unpacked_conv.h"

namespace twite::cpu {
namespace {

// More phases than this are left to the scalar kernel.
constexpr int64_t kMostPhases = 4096;

// Along one axis: the outputs o with (o + pad) % stride == remainder, and their taps, last first.
struct PhaseAxis {
  int64_t remainder = 0;
  std::vector<int64_t> taps;
};

struct Phase {
  std::vector<PhaseAxis> axes;  // None in a plain convolution.
  WeightOrder order;
  std::shared_ptr<const Buffer> packed;
};

struct Convolution {
  const Kernels& kernels;
  Window window;
  int64_t groups;
  Epilogue epilogue;
  std::vector<Phase> phases;

  Packing packing(const Phase& phase, const Dims& weights) const {
    const bool by_input = phase.order.by_input;
    return choose_packing(kernels, groups, by_input ? weights[1] : weights[0] / groups,
                          by_input ? weights[0] / groups : weights[1],
                          std::ssize(phase.order.taps));
  }
};

Phase transposed_phase(const Window& window, int64_t index) {
  Phase phase{.order = {.by_input = true, .stored_taps = element_count(window.kernel)}};
  for (int i = 0; i < window.rank(); ++i) {
    PhaseAxis& axis = phase.axes.emplace_back();
    axis.remainder = index % window.stride[i];
    index /= window.stride[i];
    for (int64_t k = window.kernel[i] - 1; k >= 0; --k) {
      if (k * window.dilation[i] % window.stride[i] == axis.remainder) axis.taps.push_back(k);
    }
    std::vector<int64_t> taps;
    for (int64_t outer : phase.order.taps) {
      for (int64_t k : axis.taps) taps.push_back(outer * window.kernel[i] + k);
    }
    phase.order.taps = std::move(taps);
  }
  return phase;
}

// Turns the whole convolution's geometry into the phase's.
Geometry phase_geometry(Geometry geometry, const Phase& phase) {
  for (size_t i = 0; i < phase.axes.size(); ++i) {
    const PhaseAxis& own = phase.axes[i];
    Geometry::Axis& axis = geometry.axes[3 - phase.axes.size() + i];
    const int64_t stride = axis.stride;
    axis.first = floor_mod(own.remainder - axis.pad, stride);
    axis.step = stride;
    axis.output = std::max<int64_t>(ceil_div(axis.extent - axis.first, stride), 0);
    axis.kernel = std::ssize(own.taps);
    axis.stride = 1;
    if (own.taps.empty()) continue;
    axis.pad = (own.taps[0] * axis.dilation - axis.first - axis.pad) / stride;
    axis.dilation /= std::gcd(axis.dilation, stride);
  }
  return geometry;
}

class ConvStep final : public Step {
 public:
  ConvStep(const Convolution& conv, const BindContext& context) : conv_(conv) {
    const Geometry whole = window_geometry(conv.window, context);
    for (const Phase& phase : conv.phases) {
      const Geometry geometry = phase_geometry(whole, phase);
      if (geometry.pixels() == 0) continue;
      // The phases run one after another, so they share the scratch.
      ScratchLayout scratch;
      const Packing packing = conv.packing(phase, context.inputs[1]);
      const auto packed = scratch.add<float>(phase.packed ? 0 : packing.floats());
      parts_.push_back(
          {phase, packing, packed, {conv.kernels, packing, geometry, context.threads, scratch}});
      scratch_bytes_ = std::max(scratch_bytes_, scratch.bytes());
    }
  }

  size_t scratch_bytes() const override { return scratch_bytes_; }

  void run(const RunContext& context) const override {
    for (const Part& part : parts_) {
      const Phase& phase = part.phase;
      float* packed = phase.packed ? phase.packed->as<float>() : part.packed.in(context.scratch);
      if (!phase.packed) {
        pack(part.packing, phase.order, context.input<float>(1), packed, context.team);
      }
      part.product.run({context.input<float>(0), packed, Destination::of(conv_.epilogue, context)},
                       context.scratch, context.team);
    }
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
  size_t scratch_bytes_ = 0;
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
  Phase all{.order = {.stored_taps = element_count(op.window.kernel)}};
  all.order.taps.resize(checked_cast<size_t>(all.order.stored_taps));
  std::iota(all.order.taps.begin(), all.order.taps.end(), 0);
  return finish(op.groups > 1 ? "grouped " : "direct ",
                {request.kernels, op.window, op.groups, op.epilogue, {std::move(all)}}, request);
}

KernelPtr compile(const op::ConvTranspose& op, const Request& request) {
  const Dims& strides = op.window.stride;
  const auto too_many = [](int64_t phases) { return phases > kMostPhases; };
  if (!request.on_float32() || std::any_of(strides.begin(), strides.end(), too_many) ||
      too_many(element_count(strides))) {
    return nullptr;
  }
  if (KernelPtr unpacked = compile_unpacked(op, request)) return unpacked;
  Convolution conv{request.kernels, op.window, op.groups, op.epilogue};
  for (int64_t i = 0; i < element_count(strides); ++i) {
    conv.phases.push_back(transposed_phase(op.window, i));
  }
  return finish("phased ", std::move(conv), request);
}

}  // namespace twite::cpu
