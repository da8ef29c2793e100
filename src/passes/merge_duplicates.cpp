// Computes once what several nodes compute alike, such as the mask that each layer of a transformer
// makes for itself.
#include <cstring>
#include <map>
#include <unordered_map>

#include "graph/visit.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

constexpr int64_t kMostComparedElements = 16;
// Of the nodes with the same operands. The bound keeps the pass linear in the graph's size.
constexpr size_t kMostCandidates = 32;

// Whether two operators with equal operands and result types do the same. False if in doubt.
template <class AnyOp>
bool does_the_same(const AnyOp& a, const AnyOp& b) {
  if constexpr (std::is_same_v<AnyOp, op::Map>) return a.unary == b.unary;
  if constexpr (std::is_same_v<AnyOp, op::Binary>) return a.fn == b.fn;
  if constexpr (std::is_same_v<AnyOp, op::Sizes>) return a.elements == b.elements;
  if constexpr (std::is_same_v<AnyOp, op::Transpose>) return a.order == b.order;
  if constexpr (std::is_same_v<AnyOp, op::Concat>) return a.axis == b.axis;
  if constexpr (std::is_same_v<AnyOp, op::Slice>) return a.start == b.start && a.step == b.step;
  if constexpr (std::is_same_v<AnyOp, op::Gather>) {
    return a.axis == b.axis && a.elementwise == b.elementwise && a.from_end == b.from_end;
  }
  if constexpr (std::is_same_v<AnyOp, op::Quantize> || std::is_same_v<AnyOp, op::Dequantize>) {
    return a.block == b.block && (a.block == 1 || a.axis == b.axis);
  }
  if constexpr (std::is_same_v<AnyOp, op::Reduce>) {
    return a.reduction == b.reduction && a.axes == b.axes;
  }
  return is_any_of<op::Select, op::Cast, op::Reshape, op::Broadcast, op::Iota>(a);
}

class Merging {
 public:
  Value operator()(Rewriter& rewriter, const Node& node, Operands operands) {
    std::vector<ValueId> key;
    key.reserve(operands.size() + 1);
    key.push_back(static_cast<ValueId>(node.op.index()));
    for (Value operand : operands) key.push_back(identity_of(operand));
    std::vector<ValueId>& alike = nodes_[std::move(key)];
    const Graph& graph = rewriter.source();
    for (const ValueId result : alike) {
      const Node* earlier = graph.producer(result);
      const auto is_same = [&]<class AnyOp>(const AnyOp& op) {
        return does_the_same(op, *earlier->as<AnyOp>());
      };
      if (graph.type(earlier->outputs[0]) == graph.type(node.outputs[0]) &&
          visit_op(is_same, node.op)) {
        return rewriter.mapped(earlier->outputs[0]);
      }
    }
    if (alike.size() < kMostCandidates) alike.push_back(node.outputs[0]);
    return {};
  }

 private:
  // Small constants with equal elements count as one.
  ValueId identity_of(Value value) {
    const ConstantPtr constant = constant_of(value);
    if (!constant || constant->count() > kMostComparedElements) return value.id();
    std::string content(byte_size(constant->dtype(), constant->count()), '\0');
    if (constant->count() > 0) {
      std::array<int64_t, kMostComparedElements> elements{};
      constant->read(0, constant->count(), elements.data());
      std::memcpy(content.data(), elements.data(), content.size());
      // No size is larger than the count.
      for (const int64_t size : constant->shape()) content += static_cast<char>(size);
    } else {
      content = str(constant->shape());
    }
    content += {static_cast<char>(constant->dtype()), static_cast<char>(constant->shape().size()),
                static_cast<char>(constant->count())};
    return constants_.try_emplace(std::move(content), value.id()).first->second;
  }

  // The results of nodes, by kind and operands.
  std::map<std::vector<ValueId>, std::vector<ValueId>> nodes_;
  std::unordered_map<std::string, ValueId> constants_;
};

}  // namespace

Rule merge_duplicates() { return Merging(); }

}  // namespace twite::rules
