#include "backends/nnapi/reading.h"

#include <cmath>

namespace twite::nnapi {
namespace {

// Whether each result is one of the operands' elements.
bool only_moves(const Node& node) {
  if (const auto* pool = node.as<op::Pool>()) return pool->kind == op::Pool::Kind::kMax;
  if (const auto* resize = node.as<op::Resize>()) {
    return resize->filter == op::Resize::Filter::kNearest;
  }
  if (const auto* reduce = node.as<op::Reduce>()) {
    return reduce->reduction == Reduction::kMin || reduce->reduction == Reduction::kMax;
  }
  return node.as<op::Reshape>() != nullptr || node.as<op::Transpose>() != nullptr ||
         node.as<op::Slice>() != nullptr || node.as<op::Pad>() != nullptr ||
         node.as<op::Concat>() != nullptr || node.as<op::Broadcast>() != nullptr;
}

// A TFLite file's averages come on a grid of their own, whose scale is nudged to decide ties.
bool only_averages(const Op& op, const std::optional<Grid>& from, const std::optional<Grid>& to) {
  constexpr float kMostNudge = 1.0F / (1 << 15);
  const auto* pool = std::get_if<op::Pool>(&op);
  const auto* reduce = std::get_if<op::Reduce>(&op);
  const bool averages = (pool != nullptr && pool->kind == op::Pool::Kind::kMean) ||
                        (reduce != nullptr && reduce->reduction == Reduction::kMean) ||
                        std::holds_alternative<op::Resize>(op);
  return averages && from && to && from->dtype == to->dtype && from->zero_point == to->zero_point &&
         std::abs(from->scale / to->scale - 1) < kMostNudge;
}

}  // namespace

Reading::Reading(const Graph& graph, const Node& node) : inner(node.op) {
  if (node.as<op::Quantized>() != nullptr) {
    QuantizedNode quantized(graph, node);
    inner = std::move(quantized.inner);
    operands = std::move(quantized.operands);
    result = quantized.result;
    activation = quantized.activation;
    on_any_grid = only_averages(inner, operands[0].grid, result.grid);
    if (!on_any_grid) return;
    const auto [low, high] = range_of(*result.grid, activation);
    activation = {UnaryFn::kClamp, static_cast<float>(low), static_cast<float>(high)};
    operands[0] = {operands[0].value};
    result = {result.value};
    return;
  }
  for (const ValueId id : node.inputs) operands.push_back({id});
  if (!node.outputs.empty()) result.value = node.outputs[0];
  if (const Epilogue* epilogue = epilogue_of(inner)) activation = epilogue->activation;
  on_any_grid = only_moves(node) && is_byte(graph.type(result.value).dtype);
  const bool quantizes = node.as<op::Quantize>() != nullptr;
  if (!quantizes && node.as<op::Dequantize>() == nullptr) return;
  Coded& bytes = quantizes ? result : operands[0];
  bytes.scale = node.inputs[1];
  bytes.zero_point = node.inputs[2];
  bytes.grid = grid_of(graph, bytes.scale, bytes.zero_point);
  operands.resize(1);
}

}  // namespace twite::nnapi
