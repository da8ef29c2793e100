#include "passes/rewriter.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace twite {
namespace {

bool is_for_rules(const Node& node) {
  return node.outputs.size() == 1 && !is_any_of<op::If, op::Loop>(node.op);
}

}  // namespace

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

void Rewriter::replace(const Node& node, Operands operands, Operands results) {
  for (size_t i = 0; i < results.size(); ++i) {
    map(node.outputs[i], results[i]);
    const bool vanished = std::find(operands.begin(), operands.end(), results[i]) != operands.end();
    if (vanished) --uses_[results[i].id()];
  }
}

bool Rewriter::is_later(Value a, Value b) const {
  const auto time = [&](Value value) {
    const int32_t node = builder_.graph()[value.id()].producer;
    return std::pair(node >= 0 && node < std::ssize(turns_) ? turns_[node] : node, value.id());
  };
  return time(a) > time(b);
}

// For a node that no rule sees.
// NOLINTNEXTLINE(misc-no-recursion): regions nest no deeper than Builder::kMaxRegionDepth.
void Rewriter::copy_whole(const Node& node, Operands operands, const Rule& pristine) {
  Op op = node.op;
  for (std::shared_ptr<const Graph>* region : regions_of(op)) {
    Builder inner(&builder_);
    *region = std::make_shared<Graph>(Rewriter(**region, inner, options_).run(pristine));
  }
  replace(node, operands, builder_.add_many(std::move(op), operands));
}

// NOLINTNEXTLINE(misc-no-recursion): as above.
void Rewriter::copy(const Node& node, const Rule& pristine, const Rule& rule) {
  builder_.set_origin(node.origin);
  std::vector<Value> operands;
  operands.reserve(node.inputs.size());
  for (ValueId id : node.inputs) operands.push_back(mapped_[id]);
  if (!is_for_rules(node)) return copy_whole(node, operands, pristine);
  Value result = rule(*this, node, operands);
  if (!result) result = builder_.add_again(source_, node, operands);
  replace(node, operands, {&result, 1});
}

// Gives whether the node stays.
bool Rewriter::edit_node(size_t index, std::vector<Value>& operands, const Rule& pristine,
                         const Rule& rule) {
  constexpr size_t kUsualRoom = 64;
  builder_.make_room(kUsualRoom + 2 * source_.nodes[index].outputs.size());
  const auto node = [&]() -> const Node& { return source_.nodes[index]; };
  if (builder_.origin() != node().origin) builder_.set_origin(node().origin);
  operands.clear();
  bool rewired = false;
  for (const ValueId id : node().inputs) {
    operands.push_back(mapped_[id]);
    rewired = rewired || operands.back().id() != id;
  }
  if (!is_for_rules(node())) {
    copy_whole(node(), operands, pristine);
    return false;
  }

  const Value folded = rewired ? builder_.rewire(index, operands) : Value();
  Value result;
  for (size_t room = 4 * kUsualRoom;; room *= 4) {
    try {
      result = rule(*this, node(), operands);
      break;
    } catch (const Builder::NoRoom&) {
      builder_.make_room(room);
      builder_.set_origin(node().origin);
    }
  }
  if (!result) result = folded;
  if (!result) return true;
  builder_.make_room(kUsualRoom);
  replace(node(), operands, {&result, 1});
  return false;
}

bool Rewriter::edit_all(const Rule& rule) {
  const size_t nodes = source_.nodes.size();
  const size_t values = source_.values.size();
  for (size_t id = 0; id < values; ++id) mapped_[id] = builder_.value(static_cast<ValueId>(id));
  uses_ = source_uses_;
  turns_.resize(nodes);
  std::iota(turns_.begin(), turns_.end(), 0);

  const Rule own = rule;  // NOLINT(performance-unnecessary-copy-initialization): it has state.
  std::vector<int32_t> order;
  std::vector<Value> operands;
  bool changed = false;
  for (size_t index = 0; index < nodes; ++index) {
    options_.cancellation.poll();
    const bool stays = in_context([&] { return describe(source_.nodes[index].origin); },
                                  [&] { return edit_node(index, operands, rule, own); });
    while (turns_.size() < source_.nodes.size()) {
      order.push_back(static_cast<int32_t>(turns_.size()));
      turns_.push_back(static_cast<int32_t>(index));
    }
    // A rule may meet what was added when it looks back through the source.
    while (mapped_.size() < source_.values.size()) {
      mapped_.push_back(builder_.value(static_cast<ValueId>(mapped_.size())));
      source_uses_.push_back(0);
    }
    if (stays) {
      order.push_back(static_cast<int32_t>(index));
      continue;
    }
    changed = true;
    for (const ValueId id : source_.nodes[index].outputs) {
      source_uses_[mapped_[id].id()] = uses(mapped_[id]);
    }
  }
  if (!changed && source_.values.size() == values) return false;
  std::vector<Value> outputs;
  outputs.reserve(source_.outputs.size());
  for (const Port& port : source_.outputs) outputs.push_back(mapped_[port.value]);
  builder_.rearrange(order, outputs);
  return changed;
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

bool edit(Builder& builder, const Rule& rule, const PassOptions& options) {
  return Rewriter(builder.graph(), builder, options).edit_all(rule);
}

std::vector<Value> operands_of(const Node& node, Builder& builder) {
  std::vector<Value> operands;
  operands.reserve(node.inputs.size());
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
