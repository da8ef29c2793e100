// A node as the operator that it computes on real numbers, whether it is quantized or not.
#pragma once

#include "graph/quantized.h"

namespace twite::nnapi {

inline bool is_byte(DType dtype) { return dtype == DType::kI8 || dtype == DType::kU8; }

struct Reading {
  Reading(const Graph& graph, const Node& node);

  Op inner;
  std::vector<Coded> operands;
  Coded result;
  Unary activation;

  // Whether it gives bytes that are the same on any grid, as when it only moves or averages them.
  // Then nothing above is quantized, and the activation's limits are integers.
  bool on_any_grid = false;
};

}  // namespace twite::nnapi
