#include "backends/cpu/int8_product/depth.h"

#include <algorithm>

namespace twite::cpu::int8_product {
namespace {

// How far a byte can be from its zero point.
int64_t reach_of(const Graph& graph, const Coded& bytes) {
  const ConstantPtr& zero_points = graph[bytes.zero_point].constant;
  if (!zero_points) return 255;
  const int64_t least = zero_points->dtype() == DType::kU8 ? 0 : -128;
  int64_t reach = 128;
  for (const int64_t zero : zero_points->load().to_ints()) {
    reach = std::max({reach, zero - least, least + 255 - zero});
  }
  return reach;
}

}  // namespace

Size depth_of(const Graph& graph, const QuantizedNode& node) {
  if (std::holds_alternative<op::MatMul>(node.inner)) {
    return graph.type(node.operands[0].value).shape.back();
  }
  const Shape& weights = graph.type(node.operands[1].value).shape;
  const auto* back = std::get_if<op::ConvTranspose>(&node.inner);
  Size depth = back != nullptr ? ceil_div(weights[0], back->groups) : weights[1];
  for (size_t axis = 2; axis < weights.size(); ++axis) depth = depth * weights[axis];
  return depth;
}

int64_t most_depth(const Graph& graph, const QuantizedNode& node) {
  if (node.result.grid && node.result.grid->dtype == DType::kI32) return INT64_MAX;
  return INT32_MAX / (reach_of(graph, node.operands[0]) * reach_of(graph, node.operands[1]));
}

}  // namespace twite::cpu::int8_product
