// Adding values, nodes and checks. knowledge.cpp answers questions about elements, regions.cpp
// types the control flow, and editing.cpp changes a graph in place.
#include "graph/builder.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/limits.h"
#include "graph/infer.h"
#include "graph/knowledge.h"

namespace twite {
namespace {

int highest_symbol(const Type& type) {
  int symbol = -1;
  for (const Size& size : type.shape) symbol = std::max(symbol, size.highest_symbol());
  return symbol;
}

void check_type(const Type& type) {
  if (type.dtype == DType::kUnknown) fail(Code::kUnsupported, "the element type is not supported");
  if (type.shape.size() > kMaxRank) fail_rank(type.shape.size());
  if (const auto dims = constant_dims(type.shape)) element_count(*dims);  // Fails on overflow.
}

// Each move to a larger array touches fresh pages, while room that is never used costs nothing. So
// a top-level graph that is not tiny gets room for a whole network at once.
template <class Item>
void make_room_for_one(std::vector<Item>& items, bool pinned, bool is_top) {
  constexpr size_t kTiny = 64;
  constexpr size_t kNetwork = 4096;
  if (items.size() < items.capacity()) return;
  if (pinned) throw Builder::NoRoom{};
  if (is_top && items.size() >= kTiny) items.reserve(std::max(kNetwork, 2 * items.size()));
}

std::optional<bool> prove(const Check& check) {
  if (check.kind == Check::Kind::kAtMost) return prove_at_most(check.left, check.right);
  const auto equal = prove_equal(check.left, check.right);
  if (check.kind == Check::Kind::kEqual || equal == true) return equal;
  const auto one = prove_equal(check.left, 1);
  return one == true || equal == false ? one : std::nullopt;
}

uint64_t hash_of(const Check& check) {
  return hash_combine(hash_combine(static_cast<uint64_t>(check.kind), check.left.hash()),
                      check.right.hash());
}

}  // namespace

Builder& Value::builder() const {
  if (builder_ == nullptr) fail(Code::kInvalidModel, "a required input is missing");
  return *builder_;
}

Type Value::type() const { return builder().graph().type(id_); }
DType Value::dtype() const { return builder().graph().type(id_).dtype; }
Shape Value::shape() const { return builder().graph().type(id_).shape; }
int Value::rank() const { return builder().graph().type(id_).rank(); }

Size Value::size(int64_t axis) const {
  const Type& whole = builder().graph().type(id_);
  if (axis < -whole.rank() || axis >= whole.rank()) {
    fail(Code::kInvalidModel, whole, " has no axis ", axis);
  }
  return whole.shape[static_cast<size_t>(axis < 0 ? axis + whole.rank() : axis)];
}

Builder::Builder(Evaluator evaluator) : evaluator_(std::move(evaluator)) {}

Builder::Builder(Builder* parent)
    : evaluator_(parent->evaluator_),
      parent_(parent),
      depth_(parent->depth_ + 1),
      origin_(parent->origin_),
      input_symbols_(parent->input_symbols_) {
  const uint64_t most = top().inherited_ ? kMaxRegionDepth : limit_on(LimitKind::kNesting);
  if (static_cast<uint64_t>(depth_) > most) fail_limit(LimitKind::kNesting);
  spend(parent->graph_.symbols.size() * sizeof(Symbol) / kBytesLikeANode);
  graph_.symbols = parent->graph_.symbols;
}

Builder::~Builder() = default;

Builder& Builder::top() {
  Builder* builder = this;
  while (builder->parent_ != nullptr) builder = builder->parent_;
  return *builder;
}

// A pass works on a graph that has been counted, and goes over its regions many times.
void Builder::spend(uint64_t nodes) {
  Builder& all = top();
  if (!all.inherited_) require_within(LimitKind::kNodes, all.spent_ += nodes);
}

Size Builder::add_symbol(std::string name, Bounds bounds) {
  spend(name.size() / kBytesLikeANode);
  graph_.symbols.push_back({static_cast<int>(graph_.symbols.size()), std::move(name), bounds});
  return Size(graph_.symbols.back());
}

int Builder::claim_symbols(int first_symbol, int count, Bounds bounds) {
  if (inherited_) {
    if (first_symbol < 0 || first_symbol + count > std::ssize(graph_.symbols)) {
      fail(Code::kInternal, "a node binds symbols that the graph does not have");
    }
    return first_symbol;
  }
  // The node ends a stage of the run, and each stage keeps the values of all symbols before it.
  spend(1 + graph_.symbols.size() * sizeof(int64_t) / kBytesLikeANode);
  const auto first = static_cast<int>(graph_.symbols.size());
  for (int i = 0; i < count; ++i) add_symbol(str("count", first + i - input_symbols_), bounds);
  return first;
}

Value Builder::add_value(ValueInfo info) {
  check_type(info.type);
  const size_t rank = info.type.shape.size();
  if (rank > limit_on(LimitKind::kRank) && !top().inherited_) fail_rank(rank);
  spend(1 + info.name.size() / kBytesLikeANode);
  make_room_for_one(graph_.values, pinned_, parent_ == nullptr);
  graph_.values.push_back(std::move(info));
  knowledge_.emplace_back();
  return value(static_cast<ValueId>(graph_.values.size() - 1));
}

void Builder::trace_input(size_t index) {
  const ValueId id = graph_.inputs[index].value;
  const Type& type = graph_.type(id);
  Dependence dependence{.data = true, .unknowable = true};
  if (parent_ == nullptr) {
    input_symbols_ = std::max(input_symbols_, highest_symbol(type) + 1);
    if (index < 64 && is_small(type)) {
      dependence = {.inputs = uint64_t{1} << index, .data = is_float(type.dtype)};
    } else if (type.rank() == 1 && !type.shape[0].is_constant()) {
      dependence = {.sizes = true, .data = true};  // It may turn out small.
    }
  }
  knowledge_[id].dependence = dependence;
}

Value Builder::add_input(std::string name, Type type) {
  const Value input = add_value({.type = std::move(type)});
  graph_.inputs.push_back({std::move(name), input.id()});
  trace_input(graph_.inputs.size() - 1);
  return input;
}

Value Builder::add_constant(ConstantPtr constant, std::string name) {
  Type type{constant->dtype(), to_shape(constant->shape())};
  const bool is_weight = is_float(type.dtype) && !name.empty();
  const Value added = add_value({std::move(type), std::move(name), std::move(constant)});
  knowledge_.back().dependence.weights = is_weight;
  return added;
}

void Builder::add_output(std::string name, Value value) {
  const ValueId id = own(value).id();
  graph_.outputs.push_back({std::move(name), id});
}

void Builder::name_result(Value value, std::string_view name) {
  if (!value) return;
  ValueInfo& info = value.builder().graph_.values[static_cast<size_t>(value.id())];
  if (info.producer >= 0 && info.name.empty()) info.name = name;
}

Value Builder::own(Value value) { return &value.builder() == this ? value : capture(value); }

void Builder::trace_results(const Node& node) {
  Dependence dependence;
  for (const ValueId id : node.inputs) dependence.merge(knowledge_[id].dependence);
  int symbol = -1;
  if (input_symbols_ > 0 || !graph_.symbols.empty()) {
    symbol = highest_symbol(node.op);
    for (const ValueId id : node.outputs)
      symbol = std::max(symbol, highest_symbol(graph_.type(id)));
  }
  if (symbol >= 0) dependence.sizes = true;
  // A few token ids that have been through a network are data, not settings.
  for (size_t i = 0; dependence.inputs != 0 && i < node.inputs.size(); ++i) {
    if (!is_small(graph_.type(node.inputs[i]))) dependence.data = true;
  }
  const bool draws = node.as<op::Random>() != nullptr && !dependence.none();
  const bool has_regions = node.as<op::If>() != nullptr || node.as<op::Loop>() != nullptr;
  if (symbol >= input_symbols_ || draws || has_regions) {
    dependence.data = dependence.unknowable = true;
  }
  for (const ValueId id : node.outputs) knowledge_[id].dependence = dependence;
}

std::vector<Value> Builder::append_node(Op&& op, std::vector<ValueId> inputs,
                                        std::vector<Type> types) {
  spend(inputs.size() / kOperandsLikeANode);
  make_room_for_one(graph_.nodes, pinned_, parent_ == nullptr);
  std::vector<ValueId> outputs;
  std::vector<Value> results;
  for (Type& type : types) {
    results.push_back(add_value(
        {.type = std::move(type), .producer = static_cast<int32_t>(graph_.nodes.size())}));
    outputs.push_back(results.back().id());
  }
  graph_.nodes.push_back({std::move(op), std::move(inputs), std::move(outputs), origin_});
  trace_results(graph_.nodes.back());
  return results;
}

std::vector<Value> Builder::add_many(Op op, std::span<const Value> operands) {
  std::vector<Value> values;
  std::vector<ValueId> ids;
  std::vector<Type> types;
  values.reserve(operands.size());
  ids.reserve(operands.size());
  types.reserve(operands.size());
  for (Value operand : operands) {
    values.push_back(own(operand));
    ids.push_back(values.back().id());
    types.push_back(values.back().type());
  }

  std::vector<Type> results = in_context(
      [&] { return str(op_name(op), types.empty() ? "" : " of ", join(types, " and ")); },
      [&]() -> std::vector<Type> {
        if (auto* choice = std::get_if<op::If>(&op)) return type_if(*choice, values);
        if (auto* loop = std::get_if<op::Loop>(&op)) return type_loop(*loop, values);
        if (!std::holds_alternative<op::Measure>(op)) return infer(*this, op, types);
        if (!inherited_) fail(Code::kInternal, "a new Measure comes from Builder::measure");
        return {};
      });

  if (results.size() == 1) {
    if (does_nothing(op, types, results[0])) return {values[0]};
    if (const auto folded = fold_sizes(op, values, results[0])) return {*folded};
  }
  return append_node(std::move(op), std::move(ids), std::move(results));
}

Value Builder::add_again(const Graph& source, const Node& node, std::span<const Value> operands) {
  const Type& type = source.type(node.outputs[0]);
  if (const auto folded = fold_sizes(node.op, operands, type)) return *folded;
  std::vector<ValueId> ids;
  ids.reserve(operands.size());
  for (const Value operand : operands) ids.push_back(own(operand).id());
  std::vector<Type> types;
  types.push_back(type);
  return append_node(Op(node.op), std::move(ids), std::move(types))[0];
}

Value Builder::add(Op op, std::span<const Value> operands) {
  // The commonest nodes that do nothing need no typing.
  const Shape* shape = nullptr;
  if (const auto* reshape = std::get_if<op::Reshape>(&op)) shape = &reshape->shape;
  if (const auto* broadcast = std::get_if<op::Broadcast>(&op)) shape = &broadcast->shape;
  if (shape != nullptr && operands.size() == 1 && &operands[0].builder() == this &&
      *shape == graph_.type(operands[0].id()).shape) {
    return operands[0];
  }
  const std::vector<Value> results = add_many(std::move(op), operands);
  if (results.size() != 1) fail(Code::kInternal, "a node has ", results.size(), " results, not 1");
  return results[0];
}

void Builder::require_equal(const Size& left, const Size& right, const char* what) {
  if (left != right) require({Check::Kind::kEqual, left, right, what});
}

void Builder::require_at_most(const Size& left, const Size& right, const char* what) {
  const std::optional<int64_t> low = left.constant();
  const std::optional<int64_t> high = right.constant();
  if (!low || !high || *low > *high) require({Check::Kind::kAtMost, left, right, what});
}

void Builder::require_unequal(const Size& left, const Size& right, const char* what) {
  require({Check::Kind::kAtMost, 1, max(left - right, right - left), what, nullptr, false});
}

void Builder::require(Check check) {
  const auto proof = prove(check);
  if (proof == true) return;
  if (proof == false) {
    if (!check.shows_sizes) fail(Code::kInvalidModel, check.what);
    fail(Code::kInvalidModel, check.what, " (", check.left, " against ", check.right, ')');
  }
  const uint64_t hash = hash_of(check);
  const auto [first, last] = checks_by_hash_.equal_range(hash);
  for (auto entry = first; entry != last; ++entry) {
    const Check& known = graph_.checks[entry->second];
    if (known.kind == check.kind && known.left == check.left && known.right == check.right) return;
  }
  if (!check.origin) check.origin = origin_;
  checks_by_hash_.emplace(hash, graph_.checks.size());
  graph_.checks.push_back(std::move(check));
}

void Builder::inherit(const Graph& graph) {
  inherited_ = true;
  graph_.nodes.reserve(graph.nodes.size() + graph.nodes.size() / 4);
  graph_.values.reserve(graph.values.size() + graph.values.size() / 4);
  knowledge_.reserve(graph_.values.capacity());
  if (graph.symbols.size() > graph_.symbols.size()) graph_.symbols = graph.symbols;
  for (const Check& check : graph.checks) {
    checks_by_hash_.emplace(hash_of(check), graph_.checks.size());
    graph_.checks.push_back(check);
  }
}

void Builder::adopt(Graph graph) {
  inherited_ = true;
  graph_ = std::move(graph);
  remove_dead_code(graph_);
  for (size_t i = 0; i < graph_.checks.size(); ++i) {
    checks_by_hash_.emplace(hash_of(graph_.checks[i]), i);
  }
  knowledge_.resize(graph_.values.size());
  for (size_t id = 0; id < knowledge_.size(); ++id) {
    const ValueInfo& info = graph_.values[id];
    knowledge_[id].dependence.weights =
        info.constant && is_float(info.type.dtype) && !info.name.empty();
  }
  for (size_t i = 0; i < graph_.inputs.size(); ++i) trace_input(i);
  for (const Node& node : graph_.nodes) trace_results(node);
}

Graph Builder::finish() {
  remove_dead_code(graph_);
  if (parent_ != nullptr && graph_.symbols.size() > parent_->graph_.symbols.size()) {
    parent_->graph_.symbols = graph_.symbols;
  }
  return std::move(graph_);
}

}  // namespace twite
