#include "passes/products.h"

namespace twite {

bool OpenProduct::is_by_channel(Value other) const {
  const Shape shape = other.shape();
  if (product(shape) == 1) return true;
  return shape.back() == result.size(-1) && shape.back() == seen.back() &&
         std::all_of(shape.begin(), shape.end() - 1, [](const Size& size) { return size == 1; });
}

Value OpenProduct::add() const {
  Op finished = op;
  *epilogue_of(finished) = {static_cast<bool>(bias), static_cast<bool>(residual), activation};
  std::vector<Value> operands{x, weights};
  if (bias) operands.push_back(bias);
  if (residual) operands.push_back(residual);
  x.builder().set_origin(origin);
  return make::reshape(x.builder().add(std::move(finished), operands), seen);
}

std::optional<int> channel_axis(const Op& op, Value weights) {
  if (const auto* matmul = std::get_if<op::MatMul>(&op)) {
    return weights.rank() - (matmul->transpose_b ? 2 : 1);
  }
  const auto* transposed = std::get_if<op::ConvTranspose>(&op);
  if (transposed == nullptr) return 0;
  if (transposed->groups == 1) return 1;
  const bool depthwise = weights.size(0) == transposed->groups && weights.size(1) == 1;
  return depthwise ? std::optional(0) : std::nullopt;
}

std::optional<OpenProduct> open_product(const Rewriter& rewriter, Value value) {
  if (value.dtype() != DType::kF32 || rewriter.uses(value) != 1) return std::nullopt;
  const auto reshape = made_by<op::Reshape>(value);
  const Value result = reshape ? reshape->operands[0] : value;
  const Node* node = rewriter.builder().graph().producer(result.id());
  const Epilogue* epilogue = node != nullptr ? epilogue_of(node->op) : nullptr;
  if (epilogue == nullptr || !epilogue->activation.is_identity() || rewriter.uses(result) > 1) {
    return std::nullopt;
  }
  const auto operand = [&](size_t i) { return rewriter.builder().value(node->inputs[i]); };
  return OpenProduct{.op = node->op,
                     .x = operand(0),
                     .weights = operand(1),
                     .bias = epilogue->bias ? operand(2) : Value(),
                     .residual = epilogue->residual ? operand(node->inputs.size() - 1) : Value(),
                     .origin = node->origin,
                     .result = result,
                     .seen = value.shape()};
}

}  // namespace twite
