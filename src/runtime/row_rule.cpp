#include "runtime/row_rule.h"

#include <algorithm>

#include "base/checked.h"
#include "graph/quantized.h"
#include "passes/rewriter.h"

namespace twite {

std::optional<RowRule> row_rule_of(const Graph& graph, const Node& node) {
  if (graph.type(node.outputs[0]).rank() != 4 || node.inputs.size() > RowRule::kMostOperands) {
    return std::nullopt;
  }
  const auto* quantized = node.as<op::Quantized>();
  const Op op = quantized != nullptr ? float_op(*quantized) : node.op;
  const size_t operands = quantized != nullptr ? quantized->operands.size() : node.inputs.size();

  RowRule rule;
  rule.is_image.resize(node.inputs.size());
  if (is_any_of<op::Map, op::Binary, op::Chain>(op)) {
    std::fill_n(rule.is_image.begin(), operands, true);
    return rule;
  }
  const auto* conv = std::get_if<op::Conv>(&op);
  const auto* pool = std::get_if<op::Pool>(&op);
  if (conv == nullptr && (pool == nullptr || pool->kind == op::Pool::Kind::kArgMax)) {
    return std::nullopt;
  }
  const Window& window = conv != nullptr ? conv->window : pool->window;
  rule.has_window = true;
  rule.reach = checked_add(checked_mul(window.kernel[0] - 1, window.dilation[0]), 1);
  rule.stride = window.stride[0];
  rule.padding = window.pad_begin[0];
  rule.is_image[0] = true;
  if (conv == nullptr) return rule;
  if (conv->epilogue.residual) rule.is_image[operands - 1] = true;
  const Type& weights = graph.type(node.inputs[1]);
  const std::optional<int64_t> count = product(weights.shape).constant();
  if (!count) return std::nullopt;
  rule.weight_bits = checked_mul(*count, dtype_bits(weights.dtype));
  return rule;
}

}  // namespace twite
