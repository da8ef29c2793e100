// The Builder's part in control flow: captures, and the types of If and Loop.
#include <algorithm>

#include "base/error.h"
#include "graph/builder.h"
#include "graph/knowledge.h"
#include "graph/typing.h"
#include "graph/visit.h"

namespace twite {
namespace {

constexpr Bounds kAnySize{0, kMaxSymbolValue};

const Type& input_type(const Graph& graph, size_t index) {
  return graph.type(graph.inputs[index].value);
}

const Type& output_type(const Graph& graph, size_t index) {
  return graph.type(graph.outputs[index].value);
}

void demand_alike(const Type& a, const Type& b, const char* what) {
  if (a.dtype != b.dtype) fail(Code::kInvalidModel, what, ": ", a, " and ", b);
  if (a.rank() != b.rank()) fail(Code::kUnsupported, what, " in rank: ", a, " and ", b);
}

void pass_operand(Builder& builder, const Type& operand, const Type& input) {
  demand_alike(operand, input, "an operand and the region's input differ");
  Typing(builder, {}).same_shape(operand.shape, input.shape, "an operand does not fit its region");
}

// The lowest id of a symbol that the region's own nodes bind.
int first_inner_symbol(const Graph& region) {
  int first = INT32_MAX;
  for (const Node& node : region.nodes) {
    visit_op(
        [&](const auto& op) {
          if constexpr (requires { op.first_symbol; }) first = std::min(first, op.first_symbol);
        },
        node.op);
  }
  return first;
}

bool never_ends_early(const Graph& body) {
  const ValueId condition = body.outputs[0].value;
  const ConstantPtr& constant = body[condition].constant;
  return condition == body.inputs[1].value || (constant && constant->load().to_ints()[0] != 0);
}

// Whether a value is made of constants alone, by nodes that convert or rearrange them, and if so
// whether one of those is a Dequantize.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than `depth`.
std::optional<bool> dequantizes_constants(const Graph& graph, ValueId id, int depth = 5) {
  if (graph[id].constant) return false;
  const Node* node = graph.producer(id);
  if (node == nullptr || depth == 0) return std::nullopt;
  bool found = node->as<op::Dequantize>() != nullptr;
  if (!found && node->as<op::Reshape>() == nullptr && node->as<op::Transpose>() == nullptr &&
      node->as<op::Broadcast>() == nullptr && node->as<op::Cast>() == nullptr) {
    return std::nullopt;
  }
  for (const ValueId operand : node->inputs) {
    const std::optional<bool> below = dequantizes_constants(graph, operand, depth - 1);
    if (!below) return std::nullopt;
    found = found || *below;
  }
  return found;
}

// Makes such a value again in a region.
// NOLINTNEXTLINE(misc-no-recursion): as above.
Value remade_in(Builder& region, Value outer) {
  const Node* node = outer.builder().graph().producer(outer.id());
  if (node == nullptr) return region.capture(outer);
  std::vector<Value> operands;
  operands.reserve(node->inputs.size());
  for (const ValueId id : node->inputs) {
    operands.push_back(remade_in(region, outer.builder().value(id)));
  }
  return region.add(node->op, operands);
}

}  // namespace

Value Builder::capture(Value outer) {
  if (&outer.builder() == this) return outer;
  if (parent_ == nullptr) fail(Code::kInternal, "a value comes from another graph");
  outer = parent_->capture(outer);
  if (const auto found = captures_.find(outer.id()); found != captures_.end()) {
    return value(found->second);
  }

  const ValueInfo info = parent_->graph_[outer.id()];
  const Node* producer = parent_->graph_.producer(outer.id());
  const bool may_copy = is_small(info.type) && !parent_->knowledge_[outer.id()].dependence.weights;
  Value inner;
  if (info.constant) {
    inner = add_constant(info.constant, info.name);
  } else if (producer != nullptr && producer->as<op::Sizes>() != nullptr) {
    inner = add(producer->op, {});
  } else if (dequantizes_constants(parent_->graph_, outer.id()) == true) {
    inner = remade_in(*this, outer);  // So that a product there sees quantized weights.
  } else if (auto known = may_copy ? parent_->try_evaluate(outer) : std::nullopt) {
    inner = add_constant(constant_from(std::move(*known)));
  } else {
    inner = add_input({}, info.type);
    const Dependence& dependence = parent_->knowledge_[outer.id()].dependence;
    if (!dependence.none()) knowledge_[inner.id()].dependence = dependence;
    captured_.push_back(outer);
  }
  captures_.emplace(outer.id(), inner.id());
  return inner;
}

std::vector<Type> Builder::type_if(op::If& op, std::span<const Value> operands) {
  const Graph& yes = *op.then_branch;
  const Graph& no = *op.else_branch;
  Typing::demand(!operands.empty() && operands[0].dtype() == DType::kBool,
                 "the condition is not bool");
  require_equal(product(operands[0].shape()), 1, "the condition is not one element");
  for (const Graph* branch : {&yes, &no}) {
    Typing::demand(branch->inputs.size() + 1 == operands.size(), "a branch lacks an operand");
    for (size_t i = 1; i < operands.size(); ++i) {
      pass_operand(*this, operands[i].type(), input_type(*branch, i - 1));
    }
  }
  Typing::demand(yes.outputs.size() == no.outputs.size(), "the branches' outputs differ in number");

  std::vector<Type> results;
  for (size_t i = 0; i < yes.outputs.size(); ++i) results.push_back(output_type(yes, i));
  std::vector<Size*> open;
  for (size_t i = 0; i < results.size(); ++i) {
    const Type& other = output_type(no, i);
    demand_alike(results[i], other, "the branches' outputs differ");
    for (int axis = 0; axis < other.rank(); ++axis) {
      if (results[i].shape[axis] != other.shape[axis]) open.push_back(&results[i].shape[axis]);
    }
  }
  op.first_symbol = claim_symbols(op.first_symbol, static_cast<int>(open.size()), kAnySize);
  for (size_t i = 0; i < open.size(); ++i) *open[i] = Size(graph_.symbols[op.first_symbol + i]);
  return results;
}

std::vector<Type> Builder::type_loop(op::Loop& op, std::span<const Value> operands) {
  const Graph& body = *op.body;
  const auto carried = static_cast<size_t>(op.carried);
  Typing::demand(op.carried >= 0 && operands.size() >= 2 + carried &&
                     body.inputs.size() == operands.size() && body.outputs.size() >= 1 + carried,
                 "the body does not fit the operands");
  const Type flag{DType::kBool, {}};
  Typing::demand(operands[0].type() == Type{DType::kI64, {}} && operands[1].type() == flag &&
                     output_type(body, 0) == flag,
                 "the trip count or a condition is not a scalar of its type");
  for (size_t i = 0; i < operands.size(); ++i) {
    if (i < 2 || i >= 2 + carried) pass_operand(*this, operands[i].type(), input_type(body, i));
  }

  std::vector<Type> results;
  results.reserve(body.outputs.size());  // `open` points into it.
  std::vector<Size*> open;
  std::vector<std::pair<Size, Size>> steady;
  int inner = first_inner_symbol(body);
  for (size_t i = 0; i < carried; ++i) {
    Type& result = results.emplace_back(operands[2 + i].type());
    const Type& before = input_type(body, 2 + i);
    const Type& after = output_type(body, 1 + i);
    demand_alike(result, before, "a carried value and the body's input differ");
    demand_alike(before, after, "a carried value changes");
    for (int axis = 0; axis < result.rank(); ++axis) {
      const Size& size = before.shape[axis];
      if (size != result.shape[axis] && size.as_symbol() != nullptr) {
        inner = std::min(inner, size.as_symbol()->id);
        open.push_back(&result.shape[axis]);
      } else {
        require_equal(result.shape[axis], size, "a carried value does not fit the body");
        steady.emplace_back(size, after.shape[axis]);
      }
    }
  }
  for (const auto& [before, after] : steady) {
    if (after.highest_symbol() >= inner) {
      fail(Code::kUnsupported, "a carried size of ", before, " changes with the data");
    }
    require_equal(before, after, "a carried value changes its size");
  }

  if (!inherited_ && never_ends_early(body) && tracked(operands[1]) == std::vector<Size>{1}) {
    if (const auto most = tracked(operands[0])) op.trips = max((*most)[0], 0);
  }
  const size_t first_stack = results.size();
  for (size_t i = 1 + carried; i < body.outputs.size(); ++i) {
    Type& stack = results.emplace_back(output_type(body, i));
    stack.shape.insert(stack.shape.begin(), op.trips.value_or(0));
    for (int axis = 0; axis < stack.rank(); ++axis) {
      const bool unknown = axis == 0 ? !op.trips && results.size() == first_stack + 1
                                     : stack.shape[axis].highest_symbol() >= inner;
      if (unknown) open.push_back(&stack.shape[axis]);
    }
  }
  op.first_symbol = claim_symbols(op.first_symbol, static_cast<int>(open.size()), kAnySize);
  for (size_t i = 0; i < open.size(); ++i) *open[i] = Size(graph_.symbols[op.first_symbol + i]);
  for (size_t i = first_stack; i < results.size(); ++i) {
    results[i].shape[0] = results[first_stack].shape[0];
  }
  return results;
}

}  // namespace twite
