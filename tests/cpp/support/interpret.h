// Runs a graph node by node on one backend, with no passes and no runtime.
#pragma once

#include <vector>

#include "backends/reference/reference.h"

namespace twite::test {

// Gives the graph's outputs. It must have no Measure, If or Loop.
//
// Each node runs twice, with every operand, every result and the scratch between guard pages: once
// flush against the end, and once against the start. Results and scratch start as NaN. The test
// fails if the two runs differ, or if anything but the results and the scratch was written.
std::vector<Tensor> interpret(const Graph& graph, const std::vector<Tensor>& inputs,
                              const Backend& backend = reference_backend(), int threads = 1);

// An operand of one_node(): an input of the graph, or a constant in it.
struct Operand {
  Operand(Tensor value, bool is_constant = false)
      : tensor(std::move(value)), constant(is_constant) {}

  Tensor tensor;
  bool constant;
};

struct Program {
  Graph graph;
  std::vector<Tensor> inputs;
};

// The graph that applies `op`, and gives all its results.
Program one_node(const Op& op, const std::vector<Operand>& operands);

// The results of `op` on the reference backend, or the first of them.
std::vector<Tensor> run_op_many(const Op& op, const std::vector<Operand>& operands);
Tensor run_op(const Op& op, const std::vector<Operand>& operands);

}  // namespace twite::test
