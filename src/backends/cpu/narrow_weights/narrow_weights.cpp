// Products of floats and quantized weights. A MatMul keeps them narrow. A convolution uses each
// weight many times, so its weights are packed as floats.
#include "backends/cpu/cpu.h"
#include "backends/cpu/narrow_weights/matrix.h"

namespace twite::cpu {
namespace {

// x, the weights, a bias and a residual.
constexpr size_t kMostProductOperands = 4;

// Runs a kernel that takes the float operator's operands, without the scales and zero points.
class WeightsOnlyKernel final : public Kernel {
 public:
  WeightsOnlyKernel(KernelPtr inner, const char* remark, const QuantizedNode& node,
                    const Request& request)
      : inner_(std::move(inner)), remark_(remark), reals_(node.operands.size()) {
    for (size_t i = 0; i < reals_.size(); ++i) {
      if (!node.operands[i].is_quantized() || inner_->holds(i)) continue;
      reals_[i] = request.context.weights.plain(*real_values(request.graph, node.operands[i]));
    }
  }

  std::string name() const override { return inner_->name() + remark_; }
  std::optional<DType> arithmetic() const override {
    return inner_->arithmetic().value_or(DType::kF32);
  }
  bool holds(size_t operand) const override {
    return operand >= reals_.size() || reals_[operand] || inner_->holds(operand);
  }

  std::unique_ptr<Step> bind(const BindContext& context) const override {
    BindContext fewer = context;
    fewer.inputs = context.inputs.first(reals_.size());
    return std::make_unique<Forward>(*this, inner_->bind(fewer));
  }

 private:
  class Forward final : public Step {
   public:
    Forward(const WeightsOnlyKernel& kernel, std::unique_ptr<Step> inner)
        : kernel_(kernel), inner_(std::move(inner)) {}

    ScratchSize scratch_size() const override { return inner_->scratch_size(); }

    void run(const RunContext& context) const override {
      const auto& reals = kernel_.reals_;
      std::array<const void*, kMostProductOperands> inputs{};
      for (size_t i = 0; i < reals.size(); ++i) {
        inputs[i] = reals[i] ? reals[i]->data() : context.inputs[i];
      }
      inner_->run({{inputs.data(), reals.size()}, context.outputs, context.scratch, context.team});
    }

   private:
    const WeightsOnlyKernel& kernel_;
    std::unique_ptr<Step> inner_;
  };

  KernelPtr inner_;
  const char* remark_;
  // For each operand, its real values, if it is quantized and the inner kernel has not taken it in.
  std::vector<std::shared_ptr<const Buffer>> reals_;
};

KernelPtr compile_on_real_values(const QuantizedNode& node, const Request& request) {
  Graph graph{.symbols = request.graph.symbols};
  Node plain{node.inner, {}, {static_cast<ValueId>(node.operands.size())}, request.node.origin};
  for (const Coded& operand : node.operands) {
    plain.inputs.push_back(static_cast<ValueId>(graph.values.size()));
    graph.values.push_back({.type = {DType::kF32, request.graph.type(operand.value).shape},
                            .constant = real_values(request.graph, operand)});
  }
  graph.values.push_back({.type = request.graph.type(node.result.value)});
  return cpu_backend(request.isa).compile(graph, plain, request.context);
}

}  // namespace

KernelPtr compile_narrow_weights(const QuantizedNode& node, const Request& request) {
  const auto* matmul = std::get_if<op::MatMul>(&node.inner);
  KernelPtr inner = matmul ? compile_narrow_matmul(*matmul, node.operands[1], request) : nullptr;
  const char* remark = "";
  if (!inner) {
    inner = compile_on_real_values(node, request);
    remark = inner->arithmetic() ? ", weights as 16-bit floats" : ", weights as float32";
  }
  return std::make_unique<WeightsOnlyKernel>(std::move(inner), remark, node, request);
}

}  // namespace twite::cpu
