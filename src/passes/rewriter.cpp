#include "passes/rewriter.h"

#include <algorithm>

#include "base/error.h"

namespace twite {

Rewriter::Rewriter(const Graph& source, Builder& builder, const PassOptions& options)
    : source_(source),
      builder_(builder),
      options_(options),
      source_uses_(count_uses(source)),
      mapped_(source.values.size()) {}

void Rewriter::map(ValueId id, Value value) {
  const Type& type = source_.type(id);
  if (value.dtype() != type.dtype || value.rank() != type.rank()) {
    fail(Code::kInternal, "a pass turned ", type, " into ", value.type());
  }
  // Equal sizes can come out as different expressions, and control flow counts on the old ones.
  if (builder_.graph().type(value.id()) != type) value = make::reshape(value, type.shape);
  Builder::name_result(value, source_[id].name);
  mapped_[id] = value;
  uses_.resize(builder_.graph().values.size());
  uses_[value.id()] += source_uses_[id];
}

// NOLINTNEXTLINE(misc-no-recursion): regions nest no deeper than Builder::kMaxRegionDepth.
void Rewriter::copy(const Node& node, const Rule& pristine, const Rule& rule) {
  builder_.set_origin(node.origin);
  std::vector<Value> operands;
  operands.reserve(node.inputs.size());
  for (ValueId id : node.inputs) operands.push_back(mapped_[id]);

  std::vector<Value> results;
  if (node.outputs.size() == 1 && !is_any_of<op::If, op::Loop>(node.op)) {
    const Value replacement = rule(*this, node, operands);
    results = {replacement ? replacement : builder_.add_again(source_, node, operands)};
  } else {
    Op op = node.op;
    for (std::shared_ptr<const Graph>* region : regions_of(op)) {
      Builder inner(&builder_);
      *region = std::make_shared<Graph>(Rewriter(**region, inner, options_).run(pristine));
    }
    results = builder_.add_many(std::move(op), operands);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    map(node.outputs[i], results[i]);
    const bool vanished = std::find(operands.begin(), operands.end(), results[i]) != operands.end();
    if (vanished) --uses_[results[i].id()];
  }
}

// NOLINTNEXTLINE(misc-no-recursion): as above.
std::vector<Value> Rewriter::copy_all(const Rule& rule) {
  builder_.inherit(source_);
  for (const Port& port : source_.inputs) {
    map(port.value, builder_.add_input(port.name, source_.type(port.value)));
  }
  for (ValueId id = 0; id < std::ssize(source_.values); ++id) {
    const ValueInfo& info = source_[id];
    if (info.constant) map(id, builder_.add_constant(info.constant, info.name));
  }
  const Rule own = rule;  // NOLINT(performance-unnecessary-copy-initialization): it has state.
  for (const Node& node : source_.nodes) {
    options_.cancellation.poll();
    in_context([&] { return describe(node.origin); }, [&] { copy(node, rule, own); });
  }
  std::vector<Value> outputs;
  for (const Port& port : source_.outputs) outputs.push_back(mapped_[port.value]);
  return outputs;
}

// NOLINTNEXTLINE(misc-no-recursion): as above.
Graph Rewriter::run(const Rule& rule) {
  const std::vector<Value> outputs = copy_all(rule);
  for (size_t i = 0; i < outputs.size(); ++i) {
    builder_.add_output(source_.outputs[i].name, outputs[i]);
  }
  return builder_.finish();
}

std::vector<Value> rewrite_into(Builder& builder, const Graph& graph, const Rule& rule,
                                const PassOptions& options) {
  std::vector<Value> outputs = Rewriter(graph, builder, options).copy_all(rule);
  builder.stop_inheriting();
  return outputs;
}

Graph rewrite(const Graph& graph, const Rule& rule, const PassOptions& options) {
  Builder builder(options.evaluator);
  return Rewriter(graph, builder, options).run(rule);
}

std::vector<Value> operands_of(const Node& node, Builder& builder) {
  std::vector<Value> operands;
  for (const ValueId id : node.inputs) operands.push_back(builder.value(id));
  return operands;
}

std::optional<Made<Op>> maker_of(Value value) {
  const Node* node = value.builder().graph().producer(value.id());
  if (node == nullptr) return std::nullopt;
  return Made<Op>{node->op, operands_of(*node, value.builder()), node->origin};
}

ConstantPtr constant_of(Value value) { return value.builder().graph()[value.id()].constant; }

std::optional<float> scalar_of(const Graph& graph, ValueId id) {
  const ConstantPtr& constant = graph[id].constant;
  if (!constant || constant->dtype() != DType::kF32 || constant->count() != 1) return std::nullopt;
  float element = 0;
  constant->read(0, 1, &element);
  return element;
}

std::optional<float> scalar_of(Value value) {
  return scalar_of(value.builder().graph(), value.id());
}

}  // namespace twite
