// Checking gradients against finite differences.
#pragma once

#include "autodiff/autodiff.h"
#include "base/text.h"
#include "runtime/built_model.h"
#include "support/tensors.h"

namespace twite::test {

// Runs a graph with the runtime, so it may have control flow. With `kCpu` the passes run too.
std::vector<Tensor> run_graph(const Graph& graph, const std::vector<Tensor>& inputs,
                              BackendKind backend = BackendKind::kReference);

// The places of the graph's float inputs.
std::vector<size_t> float_inputs(const Graph& graph);

// The graph with the gradients of its first output, for all float inputs, as further outputs.
Graph with_gradients(const Graph& graph);

using Function = std::function<Value(const Values& inputs)>;

// With `symbolic`, each size in that list is a symbol, wherever an input has it.
Graph graph_of(const std::vector<Tensor>& inputs, const Function& function,
               const Dims& symbolic = {});

// The gradients of the sum of the function's result.
std::vector<Tensor> gradients_of(const std::vector<Tensor>& inputs, const Function& function);

class GradientCheck {
 public:
  Tensor any(const Dims& shape, double low = -1, double high = 1) {
    return random_.tensor(DType::kF64, shape, low, high);
  }

  // Compares the gradients for all float inputs, which are float64, with central differences. It
  // does so for a sum of the result with uneven weights, and for its plain sum, whose gradient is
  // compact. Then the same function in float32 goes through the passes and the cpu backend.
  void operator()(const std::vector<Tensor>& inputs, const Function& function,
                  const Dims& symbolic = {});

  // For an operator whose operands are all inputs.
  void operator()(const Op& op, const std::vector<Tensor>& inputs, const Dims& symbolic = {});

 private:
  Random random_{11};
};

}  // namespace twite::test
