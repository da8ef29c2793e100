// Joins neighbouring float32 elementwise nodes into chains, which sweep memory once.
#include "passes/rules.h"

namespace twite::rules {
namespace {

using Link = op::Chain::Link;

struct Expression {
  std::vector<Value> operands;
  std::vector<Link> links;
};

std::optional<Expression> expression_of(const Op& op, Operands operands) {
  if (operands.empty() || operands[0].dtype() != DType::kF32) return std::nullopt;
  Expression expression{{operands.begin(), operands.end()}, {}};
  if (const auto* chain = std::get_if<op::Chain>(&op)) {
    expression.links = chain->links;
  } else if (const auto* map = std::get_if<op::Map>(&op)) {
    if (!row_of(map->unary.fn).gives_bool) expression.links = {{map->unary, 0}};
  } else if (const auto* binary = std::get_if<op::Binary>(&op)) {
    if (!row_of(binary->fn).gives_bool) expression.links = {{binary->fn, 0, 1}};
  }
  return expression.links.empty() ? std::nullopt : std::optional(std::move(expression));
}

int reads_of(const Expression& expression, Value value) {
  const auto is_value = [&](int index) {
    return index < std::ssize(expression.operands) && expression.operands[index] == value;
  };
  int reads = 0;
  for (const Link& link : expression.links) {
    if (is_value(link.a)) ++reads;
    if (std::holds_alternative<BinaryFn>(link.fn) && is_value(link.b)) ++reads;
  }
  return reads;
}

// `outer`, with `inner` computed in place of its operand `value`.
Expression substitute(const Expression& outer, Value value, const Expression& inner) {
  Expression joined;
  const auto index_of = [&](Value operand) {
    const auto found = std::find(joined.operands.begin(), joined.operands.end(), operand);
    return static_cast<int>(found - joined.operands.begin());
  };
  for (const Expression* part : {&inner, &outer}) {
    for (Value operand : part->operands) {
      const bool is_new = index_of(operand) == std::ssize(joined.operands);
      if (is_new && operand != value) joined.operands.push_back(operand);
    }
  }
  auto next = static_cast<int>(joined.operands.size());
  for (const Expression* part : {&inner, &outer}) {
    std::vector<int> registers;
    registers.reserve(part->operands.size() + part->links.size());
    for (Value operand : part->operands) {
      registers.push_back(operand == value ? next - 1 : index_of(operand));
    }
    for (const Link& link : part->links) {
      const bool is_binary = std::holds_alternative<BinaryFn>(link.fn);
      joined.links.push_back({link.fn, registers[link.a], is_binary ? registers[link.b] : 0});
      registers.push_back(next++);
    }
  }
  return joined;
}

// Takes in one operand that nothing else reads. A broadcast one would be computed many times over.
bool grow(const Rewriter& rewriter, Expression& expression, const Shape& shape) {
  for (const Value operand : expression.operands) {
    if (rewriter.uses(operand) != reads_of(expression, operand) || operand.shape() != shape) {
      continue;
    }
    const auto made = maker_of(operand);
    const auto inner = made ? expression_of(made->op, made->operands) : std::nullopt;
    if (!inner) continue;
    Expression joined = substitute(expression, operand, *inner);
    if (joined.operands.size() <= op::Chain::kMaxOperands &&
        joined.links.size() <= op::Chain::kMaxLinks) {
      expression = std::move(joined);
      return true;
    }
  }
  return false;
}

Value fuse_into_chain(Rewriter& rewriter, const Node& node, Operands operands) {
  std::optional<Expression> expression = expression_of(node.op, operands);
  if (!expression) return {};
  bool grown = false;
  while (grow(rewriter, *expression, rewriter.source().type(node.outputs[0]).shape)) grown = true;
  if (!grown) return {};
  return rewriter.builder().add(op::Chain{std::move(expression->links)}, expression->operands);
}

}  // namespace

Rule fuse_chains() { return fuse_into_chain; }

}  // namespace twite::rules
