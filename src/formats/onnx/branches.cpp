#include "formats/onnx/branches.h"

#include <algorithm>

#include "formats/model_file.h"
#include "graph/make.h"

namespace twite::onnx {
namespace {

// A value of one element as a size. A comparison is 1 where it holds, and 0 elsewhere.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than `depth`.
std::optional<Size> in_sizes(Builder& builder, ValueId id, int depth) {
  if (const auto elements = builder.tracked(builder.value(id))) {
    return elements->size() == 1 ? std::optional(elements->front()) : std::nullopt;
  }
  const Node* node = builder.graph().producer(id);
  if (node == nullptr || node->inputs.empty() || depth == 0) return std::nullopt;
  std::optional<Size> a = in_sizes(builder, node->inputs[0], depth - 1);
  if (!a || node->as<op::Reshape>() != nullptr) return a;
  if (builder.graph().type(id).dtype != DType::kBool) return std::nullopt;
  if (node->as<op::Cast>() != nullptr) return min(max(*a, -*a), 1);
  if (const auto* map = node->as<op::Map>(); map && map->unary.fn == UnaryFn::kNot) return 1 - *a;
  const auto* binary = node->as<op::Binary>();
  const auto b = binary != nullptr ? in_sizes(builder, node->inputs[1], depth - 1) : std::nullopt;
  if (!b) return std::nullopt;
  switch (binary->fn) {
    case BinaryFn::kEqual:
      return 1 - min(max(*a - *b, *b - *a), 1);
    case BinaryFn::kLess:
      return min(max(*b - *a, 0), 1);
    case BinaryFn::kLessEqual:
      return 1 - min(max(*a - *b, 0), 1);
    case BinaryFn::kAnd:
      return min(*a, *b);
    case BinaryFn::kOr:
      return max(*a, *b);
    default:
      return std::nullopt;
  }
}

void require_branch(Builder& builder, const Size& holds) {
  builder.require({Check::Kind::kAtMost, 1, holds,
                   "these inputs take a branch that does not fit the model", nullptr, false});
}

}  // namespace

std::optional<bool> assumed_truth(Value condition, const std::vector<Size>& assumed) {
  constexpr int kMostSteps = 8;
  Builder& builder = condition.builder();
  const std::optional<Size> holds = in_sizes(builder, condition.id(), kMostSteps);
  if (!holds) return std::nullopt;
  if (const auto known = holds->constant()) return *known != 0;
  for (const bool truth : {true, false}) {
    const Size taken = truth ? *holds : 1 - *holds;
    if (std::ranges::count(assumed, taken) == 0) continue;
    require_branch(builder, taken);
    return truth;
  }
  throw Undecided{*holds};
}

void require_truth(Value condition, bool truth) {
  Builder& builder = condition.builder();
  const Size holds = builder.measure(make::cast(condition, DType::kI64), {0, 1})[0];
  require_branch(builder, truth ? holds : 1 - holds);
}

}  // namespace twite::onnx
