// Which integer layer takes a node.
#include <cmath>

#include "backends/cpu/int8_layers/layer.h"
#include "backends/cpu/int8_layers/plain.h"

namespace twite::cpu {
namespace {

bool is_byte_grid(const std::optional<Grid>& grid) {
  return grid && dtype_bits(grid->dtype) == 8 && std::isnormal(grid->scale) && grid->scale > 0;
}

bool is_elementwise(const Op& op) {
  return std::holds_alternative<op::Map>(op) || std::holds_alternative<op::Binary>(op) ||
         std::holds_alternative<op::Chain>(op);
}

template <class AnyOp>
KernelPtr choosing_layer(const AnyOp& op, bool only_chooses, const Request& request) {
  const Grid grid{request.operand(0).dtype};
  if (!only_chooses || !is_integer(grid.dtype) || !is_byte_grid(grid) || !takes_bytes(op)) {
    return nullptr;
  }
  return compile_layer(op, {int8_layer_kernels(request.isa), grid, {grid, {}}});
}

}  // namespace

bool takes_int8_layer(const Graph& graph, const QuantizedNode& node) {
  if (!is_byte_grid(node.result.grid)) return false;
  const IntegerRange range = range_of(*node.result.grid, node.activation);
  if (range.low > range.high) return false;
  bool has_bytes = false;
  for (const Coded& operand : node.operands) {
    const ConstantPtr& constant = graph[operand.value].constant;
    if (operand.is_quantized() ? !is_byte_grid(operand.grid)
                               : !constant || constant->count() != 1) {
      return false;
    }
    has_bytes = has_bytes || operand.is_quantized();
  }
  if (!has_bytes || is_elementwise(node.inner)) return has_bytes;

  const double result_scale = node.result.grid->scale;
  if (std::holds_alternative<op::Softmax>(node.inner)) return 1 < kMostScaleRatio * result_scale;
  if (!(node.operands[0].grid->scale < kMostScaleRatio * result_scale)) return false;
  if (const auto* pool = std::get_if<op::Pool>(&node.inner)) return takes_bytes(*pool);
  if (const auto* reduce = std::get_if<op::Reduce>(&node.inner)) return takes_bytes(*reduce);
  return takes_bytes(std::get<op::Resize>(node.inner));
}

KernelPtr compile_int8_layer(const QuantizedNode& node, const Request& request) {
  if (is_elementwise(node.inner)) return compile_int8_elementwise(node, request);
  const ByteLayer layer{int8_layer_kernels(request.isa),
                        *node.operands[0].grid,
                        {*node.result.grid, node.activation}};
  if (const auto* pool = std::get_if<op::Pool>(&node.inner)) return compile_layer(*pool, layer);
  if (const auto* reduce = std::get_if<op::Reduce>(&node.inner))
    return compile_layer(*reduce, layer);
  if (const auto* resize = std::get_if<op::Resize>(&node.inner))
    return compile_layer(*resize, layer);
  return compile_layer(std::get<op::Softmax>(node.inner), layer);
}

KernelPtr compile_on_bytes(const op::Pool& op, const Request& request) {
  return choosing_layer(op, op.kind == op::Pool::Kind::kMax, request);
}

KernelPtr compile_on_bytes(const op::Reduce& op, const Request& request) {
  return choosing_layer(op, op.reduction == Reduction::kMax || op.reduction == Reduction::kMin,
                        request);
}

KernelPtr compile_on_bytes(const op::Resize& op, const Request& request) {
  return choosing_layer(op, op.filter == op::Resize::Filter::kNearest, request);
}

}  // namespace twite::cpu
