// The cpu backend's operators. Each gives null for a node that it has no tuned kernel for.
#pragma once

#include "backends/backend.h"
#include "backends/cpu/kernels/kernels.h"
#include "base/cpu.h"
#include "base/text.h"

namespace twite::cpu {

// One node to compile, for one tier.
struct Request {
  const Graph& graph;
  const Node& node;
  const CompileContext& context;
  const Kernels& kernels;
  const char* tier;  // The name of the one that `kernels` are for.
  Isa isa;

  const Type& operand(size_t index) const { return graph.type(node.inputs[index]); }
  const Constant* constant(size_t index) const { return graph[node.inputs[index]].constant.get(); }
  bool on_float32() const { return operand(0).dtype == DType::kF32; }
};

using KernelPtr = std::unique_ptr<Kernel>;

KernelPtr compile(const op::MatMul& op, const Request& request);
KernelPtr compile(const op::Conv& op, const Request& request);
KernelPtr compile(const op::ConvTranspose& op, const Request& request);
KernelPtr compile(const op::ConvWeightGradient& op, const Request& request);
KernelPtr compile(const op::Pool& op, const Request& request);
KernelPtr compile(const op::PoolGradient& op, const Request& request);
KernelPtr compile(const op::Resize& op, const Request& request);

KernelPtr compile(const op::Map& op, const Request& request);
KernelPtr compile(const op::Binary& op, const Request& request);
KernelPtr compile(const op::Chain& op, const Request& request);
KernelPtr compile_typed_loop(const op::Binary& op, const Request& request);
KernelPtr compile(const op::Select& op, const Request& request);
KernelPtr compile(const op::Cast& op, const Request& request);

KernelPtr compile(const op::ArgReduce& op, const Request& request);
KernelPtr compile(const op::Reduce& op, const Request& request);
KernelPtr compile(const op::TopK& op, const Request& request);
KernelPtr compile(const op::Softmax& op, const Request& request);
KernelPtr compile(const op::Normalize& op, const Request& request);
KernelPtr compile(const op::Attention& op, const Request& request);
KernelPtr compile(const op::Rotary& op, const Request& request);
bool takes_whole(const op::Attention& op, const Type& x);
bool takes_whole(const op::Rotary& op, const Type& x);
bool takes_whole(const op::Softmax& op, const Type& x);
bool takes_whole(const op::Normalize& op, const Type& x);

KernelPtr compile(const op::Moments& op, const Request& request);
KernelPtr compile(const op::Standardize& op, const Request& request);
KernelPtr compile(const op::StandardizeSums& op, const Request& request);
KernelPtr compile(const op::StandardizeGradient& op, const Request& request);
bool takes_whole(const op::Moments& op, const Type& x);
bool takes_whole(const op::Standardize& op, const Type& x);
bool takes_whole(const op::StandardizeSums& op, const Type& x);
bool takes_whole(const op::StandardizeGradient& op, const Type& x);

KernelPtr compile(const op::Quantize& op, const Request& request);
KernelPtr compile(const op::Dequantize& op, const Request& request);
KernelPtr compile(const op::Quantized& op, const Request& request);
bool takes_quantized(const Graph& graph, const Node& node);

KernelPtr compile(const op::Transpose& op, const Request& request);
KernelPtr compile(const op::Broadcast& op, const Request& request);
KernelPtr compile(const op::Slice& op, const Request& request);
KernelPtr compile(const op::Concat& op, const Request& request);
KernelPtr compile(const op::Pad& op, const Request& request);
KernelPtr compile(const op::Gather& op, const Request& request);
KernelPtr compile(const op::Scatter& op, const Request& request);
KernelPtr compile(const op::Random& op, const Request& request);

// The state of most kernels.
template <class AnyOp>
struct WithKernels {
  const Kernels& kernels;
  AnyOp op;
};

// A kernel that is only a `State`, from which StepType(state, bind context) makes its steps.
template <class StepType, class State>
KernelPtr make_kernel(std::string name, State state, int held_operand = -1) {
  class Simple final : public Kernel {
   public:
    Simple(std::string label, State data, int held)
        : name_(std::move(label)), state_(std::move(data)), held_(held) {}
    std::string name() const override { return name_; }
    bool holds(size_t operand) const override { return static_cast<int>(operand) == held_; }
    bool spreads_rows() const override {
      if constexpr (requires { state_.spreads_rows(); }) return state_.spreads_rows();
      return false;
    }
    bool takes_strips() const override {
      if constexpr (requires { state_.takes_strips(); }) return state_.takes_strips();
      return false;
    }
    std::unique_ptr<Step> bind(const BindContext& context) const override {
      return std::make_unique<StepType>(state_, context);
    }

   private:
    std::string name_;
    State state_;
    int held_;
  };
  return std::make_unique<Simple>(std::move(name), std::move(state), held_operand);
}

}  // namespace twite::cpu
