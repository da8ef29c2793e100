// The gradient of attention. It computes the weights again, so the forward pass keeps its fused
// kernel, and no [queries, keys] matrix is held from one pass to the other.
#include <limits>

#include "autodiff/rules.h"

namespace twite::autodiff {
namespace {

using Role = op::Attention::Role;

// The softmax of the masked scores [batch, heads, queries, keys].
Value attention_weights(const op::Attention& op, Value scores, Value mask) {
  Builder& builder = scores.builder();
  const Value hidden = make::scalar_like(scores, -std::numeric_limits<double>::infinity());
  if (mask) scores = scores + mask;
  if (op.causal) {
    const Value last = make::iota(builder, scores.size(2)) + make::size(builder, *op.causal);
    const Value seen = make::binary(BinaryFn::kLessEqual, make::iota(builder, scores.size(3)),
                                    make::unsqueeze(last, {1}));
    scores = scores + make::select(seen, make::scalar_like(scores, 0), hidden);
  }
  const Value weights = builder.add(op::Softmax{3}, {scores});
  const bool all_see_a_key = !mask && (!op.causal || prove_at_most(0, *op.causal) == true);
  if (!op.zero_masked_rows || all_see_a_key) return weights;
  return gate(weights, equal_mask(make::reduce(scores, Reduction::kMax, {3}), hidden) - 1);
}

}  // namespace

void pull_back(const op::Attention& op, const Step& step) {
  const DType dtype = step.result().dtype();
  const auto wide = [&](Value x) { return dtype == DType::kF64 ? x : make::cast(x, DType::kF32); };
  const auto viewed = [&](Value x, Role role) { return make::transpose(wide(x), op.order(role)); };
  const auto give = [&](Role role, Value term) {
    step.give(role, make::cast(make::transpose(term, inverse_permutation(op.order(role))), dtype));
  };
  const auto multiply = [&](Value a, bool transpose_a, Value b, bool transpose_b) {
    return step.builder.add(op::MatMul{transpose_a, transpose_b}, {a, b});
  };
  const Value query = viewed(step.operands[Role::kQuery], Role::kQuery);
  const Value key = viewed(step.operands[Role::kKey], Role::kKey);
  const Value value = viewed(step.operands[Role::kValue], Role::kValue);
  const Value g = viewed(step.gradient(), Role::kResult);
  const Value mask = step.operands.size() > 3 ? wide(step.operands[3]) : Value();

  // The heads that share keys are taken as one head with more queries.
  const Size sharing = query.size(1) == key.size(1) ? 1 : floor_div(query.size(1), key.size(1));
  const auto grouped = [&](Value x) {
    return make::reshape(x, {key.size(0), key.size(1), sharing * query.size(2), x.size(3)});
  };
  const auto by_head = [&](Value x) {
    return make::reshape(x, {query.size(0), query.size(1), query.size(2), x.size(3)});
  };

  const Value scaled = grouped(query * op.scale);
  Value scores = by_head(multiply(scaled, false, key, true));
  Value capped;
  if (op.softcap > 0) {
    capped = make::map(scores / op.softcap, UnaryFn::kTanh);
    scores = capped * op.softcap;
  }
  const Value weights = attention_weights(op, scores, mask);
  if (step.wanted[Role::kValue]) {
    give(Role::kValue, multiply(grouped(weights), true, grouped(g), false));
  }

  const Value total = make::reduce(g * viewed(step.result(), Role::kResult), Reduction::kSum, {3});
  Value of_scores = weights * (by_head(multiply(grouped(g), false, value, true)) - total);
  if (mask && step.wanted[3]) {
    step.give(3, make::cast(sum_to(of_scores, scores.shape(), mask.shape()), dtype));
  }
  if (capped) of_scores = of_scores * (make::scalar_like(capped, 1) - capped * capped);
  of_scores = grouped(of_scores);
  if (step.wanted[Role::kKey]) give(Role::kKey, multiply(of_scores, true, scaled, false));
  if (step.wanted[Role::kQuery]) {
    give(Role::kQuery, by_head(multiply(of_scores, false, key, false)) * op.scale);
  }
}

}  // namespace twite::autodiff
