// Which layers compute in 16 bits.
#include "backends/cpu/half_product/half_product.h"
#include "backends/cpu/half_product/layer.h"

namespace twite::cpu {
namespace {

// With fewer channels in a group, as in a first or a depthwise layer, float32 is at least as fast.
constexpr int64_t kLeastChannels = 16;

struct HalfTier {
  Precision precision;
  DType dtype;
  const HalfKernels* kernels;
};

#if defined(__x86_64__)
constexpr HalfTier kHalfTier{Precision::kBF16, DType::kBF16, &kAvx512Bf16Kernels};
#elif defined(__aarch64__)
constexpr HalfTier kHalfTier{Precision::kF16, DType::kF16, &kFp16Kernels};
#else
constexpr HalfTier kHalfTier{Precision::kF32, DType::kF32, nullptr};
#endif

class HalfProductKernel final : public Kernel {
 public:
  explicit HalfProductKernel(HalfLayer layer) : layer_(std::move(layer)) {}

  std::string name() const override {
    if (!layer_.window) return str("matmul ", layer_.half.name);
    return str(layer_.groups > 1 ? "grouped " : "direct ", join(layer_.window->kernel, "x"), ' ',
               layer_.half.name);
  }
  std::optional<DType> arithmetic() const override { return kHalfTier.dtype; }
  bool holds(size_t operand) const override { return operand == 1; }
  std::unique_ptr<Step> bind(const BindContext& context) const override {
    return std::make_unique<HalfStep>(layer_, context);
  }

 private:
  HalfLayer layer_;
};

KernelPtr compile_layer(const Request& request, const HalfKernels& half) {
  const auto* conv = request.node.as<op::Conv>();
  const auto* matmul = request.node.as<op::MatMul>();
  if ((conv == nullptr && matmul == nullptr) || !request.on_float32()) return nullptr;
  const Constant* weights = request.constant(1);
  if (weights == nullptr) return nullptr;

  const Dims& shape = weights->shape();
  HalfLayer layer{request.kernels, half, conv ? conv->epilogue : matmul->epilogue};
  if (conv != nullptr) {
    layer.window = conv->window;
    layer.groups = conv->groups;
    layer.outputs = shape[0] / conv->groups;
    layer.inputs = shape[1];
    layer.taps = element_count(conv->window.kernel);
  } else {
    const int rank = shape.size();
    if (matmul->transpose_a || element_count(shape, 0, rank - 2) != 1) return nullptr;
    layer.outputs = shape[rank - (matmul->transpose_b ? 2 : 1)];
    layer.inputs = shape[rank - (matmul->transpose_b ? 1 : 2)];
  }
  if (std::min(layer.inputs, layer.outputs) < kLeastChannels || layer.depth() < half.least_depth) {
    return nullptr;
  }
  const bool by_input = matmul != nullptr && !matmul->transpose_b;
  layer.weights = pack_halves(layer, kHalfTier.dtype, by_input, *weights, request.context);
  if (!layer.weights) return nullptr;
  return std::make_unique<HalfProductKernel>(std::move(layer));
}

}  // namespace

Precision half_precision(Isa isa) {
  return has_half_arithmetic(isa) ? kHalfTier.precision : Precision::kF32;
}

KernelPtr compile_half_product(const Request& request) {
  const Precision accepted = request.context.precision;
  if (accepted == Precision::kF32 || accepted != half_precision(request.isa)) return nullptr;
  return compile_layer(request, *kHalfTier.kernels);
}

}  // namespace twite::cpu
