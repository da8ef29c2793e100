// MatMul, Conv and ConvTranspose of bytes, as one kernel.
#include "backends/cpu/cpu.h"
#include "backends/cpu/int8_product/blocks.h"
#include "backends/cpu/int8_product/depth.h"
#include "backends/cpu/int8_product/two_tensors.h"
#include "backends/cpu/int8_product/winograd/winograd.h"
#include "backends/cpu/phases.h"
#include "backends/cpu/quantized.h"

namespace twite::cpu::int8_product {
namespace {

const Table& table_for([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  switch (isa) {
    case Isa::kAvx512Vnni:
      return kAvx512VnniTable;
    case Isa::kAvx512:
      return kAvx512Table;
    case Isa::kAvxVnni:
      return kAvxVnniTable;
    case Isa::kAvx2:
      return kAvx2Table;
    default:
      return kSse2Table;
  }
#elif defined(__aarch64__)
  if (isa == Isa::kI8mm) return kI8mmTable;
  return isa == Isa::kDotProd ? kDotProdTable : kNeonTable;
#elif defined(__arm__)
  return kNeonTable;
#else
  return kScalarTable;
#endif
}

// What the three operators have in common. A MatMul's window has no axes.
struct Form {
  Window window;
  int64_t groups = 1;
  bool by_input = false;  // As in WeightOrder.
  bool transposed = false;
};

Form form_of(const Op& op) {
  if (const auto* conv = std::get_if<op::Conv>(&op)) return {conv->window, conv->groups};
  if (const auto* back = std::get_if<op::ConvTranspose>(&op)) {
    return {back->window, back->groups, true, true};
  }
  return {.by_input = !std::get<op::MatMul>(op).transpose_b};
}

struct Phase {
  WindowPhase window;
  Panels panels;
  Requantization requantization;
};

class ProductKernel final : public Kernel {
 public:
  ProductKernel(const Table& chosen, const QuantizedNode& node, const Request& request);

  std::string name() const override {
    if (form.window.rank() == 0) return str("int8 matmul ", table.name);
    const char* kind = patches ? "winograd " : form.groups > 1 ? "grouped " : "direct ";
    return str("int8 ", form.transposed ? "phased " : kind, join(form.window.kernel, "x"), ' ',
               table.name);
  }
  std::optional<DType> arithmetic() const override { return factors; }
  bool holds(size_t operand) const override {
    if (operand == 0 || operand == residual) return false;
    return grids == 0 || (operand != grids && operand != grids + 1);
  }
  bool spreads_rows() const override { return residual == 0; }
  std::unique_ptr<Step> bind(const BindContext& context) const override;

  const Table& table;
  const Kernels& kernels;
  Form form;
  DType factors;
  Unary activation;
  // The places of the operands that the run reads beside x, or 0: its scale, and the residual.
  size_t grids;
  size_t residual;
  std::vector<Phase> phases;
  std::optional<PatchLayer> patches;
};

ProductKernel::ProductKernel(const Table& chosen, const QuantizedNode& node, const Request& request)
    : table(chosen),
      kernels(request.kernels),
      form(form_of(node.inner)),
      factors(request.operand(0).dtype),
      activation(node.activation),
      grids(node.operands[0].grid ? 0 : node.operands[0].scale_operand),
      residual(epilogue_of(node.inner)->residual ? node.operands.size() - 1 : 0) {
  const Constant& weights = *request.constant(1);
  const Dims& shape = weights.shape();
  const int64_t outputs = form.by_input ? shape[1] : shape[0] / form.groups;
  const int64_t inputs = form.by_input ? shape[0] / form.groups : shape[1];
  const Scaling scaling(request.graph, node, form.groups * outputs);
  const Window& window = form.window;
  const int last = window.rank() - 1;

  for (const WindowPhase& phase :
       form.transposed ? transposed_phases(window) : std::vector{whole_phase(window)}) {
    int64_t run_taps = 1;
    if (last >= 0 && form.groups == 1) {
      const int64_t dilation = window.dilation[last];
      if (form.transposed && window.stride[last] % dilation == 0) {
        run_taps = std::ssize(phase.axes.back().taps);
      } else if (dilation == 1) {
        run_taps = window.kernel[last];
      }
    }
    const PanelLayout layout(table, form.groups, outputs, inputs, std::ssize(phase.taps), run_taps);
    Panels panels(table, layout, {form.by_input, element_count(window.kernel), phase.taps}, weights,
                  scaling.weight_zeros, request.context);
    Requantization requantization(table, panels, scaling);
    phases.push_back({phase, std::move(panels), std::move(requantization)});
  }
  if (std::holds_alternative<op::Conv>(node.inner) && grids == 0 &&
      !request.context.is_off(kWinogradOptimization)) {
    const Phase& phase = phases[0];
    if (auto layer = patch_layer(node, request, table, phase.panels, phase.requantization)) {
      patches.emplace(*layer);
    }
  }
}

class ProductStep final : public Step {
 public:
  ProductStep(const ProductKernel& kernel, const BindContext& context) : kernel_(kernel) {
    const Dims& out = context.outputs[0];
    const Geometry whole =
        kernel.form.window.rank() == 0
            ? matrix_geometry(element_count(out) / out.back(), context.inputs[0].back())
            : window_geometry(kernel.form.window, context);
    for (const Phase& phase : kernel.phases) {
      const Geometry geometry = phase.window.geometry(whole);
      if (geometry.pixels() == 0) continue;
      // The phases run one after another, so they share the scratch.
      ScratchLayout scratch;
      parts_.emplace_back(kernel.table, kernel.kernels, phase.panels, phase.requantization,
                          geometry, context.result_pitch(), context.threads, scratch);
      scratch_size_.cover(scratch.size());
    }
    if (kernel.grids == 0) return;
    const Dims& scales = context.inputs[kernel.grids];
    grids_.count = element_count(scales);
    for (int axis = out.size() - 2; axis >= 0 && scales[axis] == 1; --axis)
      grids_.each *= out[axis];
  }

  ScratchSize scratch_size() const override { return scratch_size_; }

  void run(const RunContext& context) const override {
    Blocks::Operands operands{context.input<uint8_t>(0), grids_, context.output<uint8_t>()};
    if (kernel_.grids != 0) {
      operands.grids.scales = context.input<float>(kernel_.grids);
      operands.grids.zero_points = context.input<uint8_t>(kernel_.grids + 1);
    }
    operands.floats = {
        .out = context.output<float>(),
        .residual = kernel_.residual ? context.input<float>(kernel_.residual) : nullptr,
        .activation = kernel_.activation};
    for (const Blocks& part : parts_) part.run(operands, context.scratch, context.team);
  }

 private:
  const ProductKernel& kernel_;
  InputGrids grids_;
  std::vector<Blocks> parts_;
  ScratchSize scratch_size_;
};

std::unique_ptr<Step> ProductKernel::bind(const BindContext& context) const {
  std::unique_ptr<Step> step =
      patches ? bind_patches(*patches, window_geometry(form.window, context), context) : nullptr;
  return step ? std::move(step) : std::make_unique<ProductStep>(*this, context);
}

// Null unless the tier has faster kernels for weights of seven bits, and these are such.
KernelPtr in_seven_bits([[maybe_unused]] const QuantizedNode& node,
                        [[maybe_unused]] const Request& request) {
#if defined(__x86_64__)
  if (request.isa != Isa::kAvx2 || request.context.is_off(kSevenBitsOptimization)) return nullptr;
  // Weights of eight bits give themselves away at once, and so are packed only once.
  const Constant& weights = *request.constant(1);
  const uint8_t flip = weights.dtype() == DType::kU8 ? 0x80 : 0;
  std::array<uint8_t, 2048> first;
  first.fill(flip);
  weights.read(0, std::min<int64_t>(weights.count(), std::ssize(first)), first.data());
  std::array<int8_t, sizeof first> sample;
  for (size_t i = 0; i < first.size(); ++i) sample[i] = static_cast<int8_t>(first[i] ^ flip);
  if (!kSevenBitsTable.takes(sample.data(), sample.size())) return nullptr;

  auto kernel = std::make_unique<ProductKernel>(kSevenBitsTable, node, request);
  if (std::ranges::all_of(kernel->phases, &Panels::are_taken, &Phase::panels)) return kernel;
#endif
  return nullptr;
}

}  // namespace
}  // namespace twite::cpu::int8_product

namespace twite::cpu {

bool takes_int8_product(const Graph& graph, const QuantizedNode& node) {
  const auto* back = std::get_if<op::ConvTranspose>(&node.inner);
  if (back != nullptr && transposed_phases(back->window).empty()) return false;
  // A depth that is not known yet is checked at bind.
  return int8_product::depth_of(graph, node).constant().value_or(0) <=
         int8_product::most_depth(graph, node);
}

KernelPtr compile_int8_product(const QuantizedNode& node, const Request& request) {
  if (node.form == QuantizedNode::Form::kTwoTensors) {
    return int8_product::compile_two_tensors(int8_product::table_for(request.isa), node, request);
  }
  if (KernelPtr kernel = int8_product::in_seven_bits(node, request)) return kernel;
  return std::make_unique<int8_product::ProductKernel>(int8_product::table_for(request.isa), node,
                                                       request);
}

}  // namespace twite::cpu
