// Finds x * cos + turned(x) * sin, where turned(x) is a concatenation of two slices of x.
#include "passes/patterns.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

ValueId unreshaped(const Graph& graph, ValueId id) {
  const Node* node = graph.producer(id);
  return node != nullptr && node->as<op::Reshape>() != nullptr ? node->inputs[0] : id;
}

// Whether `id` holds half of each row of x: every `step`-th element from `start` on.
bool is_half_of(const Graph& graph, ValueId id, ValueId x, const Size& start, int64_t step) {
  const Node* node = graph.producer(unreshaped(graph, id));
  const auto* slice = node != nullptr ? node->as<op::Slice>() : nullptr;
  if (slice == nullptr || node->inputs[0] != x) return false;
  const Shape& whole = graph.type(x).shape;
  const size_t last = whole.size() - 1;
  for (size_t axis = 0; axis < last; ++axis) {
    if (slice->start[axis] != 0 || slice->shape[axis] != whole[axis]) return false;
    if (slice->step[static_cast<int64_t>(axis)] != 1) return false;
  }
  return slice->start[last] == start && slice->step.back() == step &&
         slice->shape[last] * 2 == whole[last];
}

std::optional<op::Rotary> turn_of(const Graph& graph, ValueId turned, ValueId x) {
  const Node* joined = graph.producer(unreshaped(graph, turned));
  const auto* concat = joined != nullptr ? joined->as<op::Concat>() : nullptr;
  if (concat == nullptr || joined->inputs.size() != 2 || graph.type(turned) != graph.type(x)) {
    return std::nullopt;
  }
  const Node* negated = made_by(graph, unreshaped(graph, joined->inputs[0]), UnaryFn::kNeg);
  const Shape& part = graph.type(joined->inputs[0]).shape;
  if (negated == nullptr || concat->axis + 1 != std::ssize(part)) return std::nullopt;
  // The parts take turns in runs of one element, or of half a row.
  const bool interleaved = part.back() == 1;
  const int64_t step = interleaved ? 2 : 1;
  const bool fits = (interleaved || part.back() * 2 == graph.type(x).shape.back()) &&
                    is_half_of(graph, negated->inputs[0], x, part.back(), step) &&
                    is_half_of(graph, joined->inputs[1], x, 0, step);
  return fits ? std::optional(op::Rotary{interleaved}) : std::nullopt;
}

Value raise_rotation(Rewriter& rewriter, const Node& node, Operands operands) {
  const Graph& graph = rewriter.source();
  if (made_by(graph, node.outputs[0], BinaryFn::kAdd) == nullptr ||
      operands[0].dtype() != DType::kF32 || operands[0].rank() == 0) {
    return {};
  }
  const Type& type = graph.type(node.outputs[0]);
  // Each of the sum and the two products may have its operands either way round.
  for (size_t ways = 0; ways < 8; ++ways) {
    const Node* straight = made_by(graph, node.inputs[ways & 1], BinaryFn::kMul);
    const Node* across = made_by(graph, node.inputs[~ways & 1], BinaryFn::kMul);
    if (straight == nullptr || across == nullptr) return {};
    const ValueId x = straight->inputs[ways >> 1 & 1];
    const Value cos = rewriter.mapped(straight->inputs[~ways >> 1 & 1]);
    const Value sin = rewriter.mapped(across->inputs[~ways >> 2 & 1]);
    if (graph.type(x) != type || cos.size(-1) != type.shape.back() ||
        sin.size(-1) != cos.size(-1)) {
      continue;
    }
    if (const auto rotary = turn_of(graph, across->inputs[ways >> 2 & 1], x)) {
      return rewriter.builder().add(*rotary, {rewriter.mapped(x), cos, sin});
    }
  }
  return {};
}

}  // namespace

Rule raise_rotary() { return raise_rotation; }

}  // namespace twite::rules
