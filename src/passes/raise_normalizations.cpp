// Finds x / sqrt(mean(x * x) + epsilon) in the pieces that exporters write. That is RMS
// normalization, and layer normalization where x is a difference from the mean.
#include "passes/patterns.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

const Node* mean_behind(const Graph& graph, ValueId id) {
  const Node* node = graph.producer(id);
  const auto* reduce = node != nullptr ? node->as<op::Reduce>() : nullptr;
  return reduce != nullptr && reduce->reduction == Reduction::kMean ? node : nullptr;
}

// Some exporters subtract the mean twice over.
bool is_same(const Graph& graph, ValueId a, ValueId b) {
  const Node* first = made_by(graph, a, BinaryFn::kSub);
  const Node* second = made_by(graph, b, BinaryFn::kSub);
  return a == b || (first != nullptr && second != nullptr && first->inputs == second->inputs);
}

// What `id` is the reciprocal of.
ValueId inverted(const Graph& graph, ValueId id) {
  if (const Node* node = made_by(graph, id, UnaryFn::kReciprocal)) return node->inputs[0];
  const Node* node = made_by(graph, id, BinaryFn::kDiv);
  return node != nullptr && scalar_of(graph, node->inputs[0]) == 1.0F ? node->inputs[1] : kNoValue;
}

Value raise_quotient(const Rewriter& rewriter, ValueId x, ValueId divisor) {
  const Graph& graph = rewriter.source();
  const Node* root = divisor != kNoValue ? made_by(graph, divisor, UnaryFn::kSqrt) : nullptr;
  if (root == nullptr) return {};
  const Affine variance = affine_of(graph, root->inputs[0]);
  const Node* mean = mean_behind(graph, variance.base);
  if (mean == nullptr || variance.scale != 1) return {};
  const Node* square = made_by(graph, mean->inputs[0], BinaryFn::kMul);
  if (square == nullptr || !is_same(graph, square->inputs[0], x) ||
      !is_same(graph, square->inputs[1], x)) {
    return {};
  }

  op::Normalize normalize{mean->as<op::Reduce>()->axes, static_cast<float>(variance.shift), false};
  if (const Node* difference = made_by(graph, x, BinaryFn::kSub)) {
    const Node* center = mean_behind(graph, difference->inputs[1]);
    normalize.center = center != nullptr && center->inputs[0] == difference->inputs[0] &&
                       center->as<op::Reduce>()->axes == normalize.axes;
    if (normalize.center) x = difference->inputs[0];
  }
  return rewriter.builder().add(normalize, {rewriter.mapped(x)});
}

Value raise_normalization(Rewriter& rewriter, const Node& node, Operands operands) {
  const auto* binary = node.as<op::Binary>();
  if (binary == nullptr || operands[0].dtype() != DType::kF32) return {};
  const ValueId a = node.inputs[0];
  const ValueId b = node.inputs[1];
  if (binary->fn == BinaryFn::kDiv) return raise_quotient(rewriter, a, b);
  if (binary->fn != BinaryFn::kMul) return {};
  const Value raised = raise_quotient(rewriter, a, inverted(rewriter.source(), b));
  return raised ? raised : raise_quotient(rewriter, b, inverted(rewriter.source(), a));
}

}  // namespace

Rule raise_normalizations() { return raise_normalization; }

}  // namespace twite::rules
