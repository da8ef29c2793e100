#include "formats/onnx/scope.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "base/limits.h"
#include "formats/lowering/obstacles.h"
#include "formats/onnx/call.h"

namespace twite::onnx {

// What all the scopes of one import share.
struct Progress {
  const ModelProto& model;
  const Labels& labels;
  const ImportOptions& options;
  // Functions that call each other twice, or loops in loops, make a small file a vast graph.
  Tally nodes{LimitKind::kNodes};
};

namespace {

// Nodes that are refused, and the results that are missing because of them. The walk goes on past
// such a node, to find any others that do not depend on it.
class Refusals {
 public:
  void add(std::string line, const NodeProto& node) {
    lines_.push_back(std::move(line));
    lose(node);
  }

  // If the node reads a missing result, its own are missing too.
  bool spread_to(const NodeProto& node) {
    if (lines_.empty()) return false;
    bool reached = any_lost(node.inputs);
    for (const Attribute& attribute : node.attributes) {
      reached |= attribute.graph && any_lost(attribute.graph->outer_names);
    }
    if (reached) lose(node);
    return reached;
  }

  const std::vector<std::string>& lines() const { return lines_; }

 private:
  void lose(const NodeProto& node) { lost_.insert(node.outputs.begin(), node.outputs.end()); }
  bool any_lost(const std::vector<std::string>& names) const {
    return std::any_of(names.begin(), names.end(), [&](const std::string& name) {
      return !name.empty() && lost_.contains(name);
    });
  }

  std::vector<std::string> lines_;
  std::unordered_set<std::string_view> lost_;
};

}  // namespace

Results lower_model(const ModelProto& model, const Labels& labels, Builder& builder,
                    std::span<const Value> inputs, RandomStream* random,
                    const ImportOptions& options) {
  Progress progress{model, labels, options};
  return Scope(progress, builder, model.opset, random).lower(model.graph, inputs);
}

const ImportOptions& Scope::options() const { return progress_.options; }

Value Scope::find(std::string_view name, Builder& user) const {
  if (name.empty()) return {};
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    const auto found = scope->values_.find(name);
    if (found == scope->values_.end()) continue;
    const Value value = found->second;
    return !value || &value.builder() == &user ? value : user.capture(value);
  }
  fail(Code::kInvalidModel, "nothing defines the value ", quote(name));
}

Value Scope::add_tensor(const ConstantPtr& tensor) const {
  const auto label = progress_.labels.find(tensor.get());
  return builder_.add_constant(tensor, label == progress_.labels.end() ? "" : label->second);
}

Value Scope::random_key(std::optional<int64_t> seed) const {
  if (random_ == nullptr) fail(Code::kInternal, "the model has no random stream");
  return random_->key(builder_, seed);
}

void Scope::spend(int64_t steps) const { progress_.nodes.add(static_cast<uint64_t>(steps)); }

void Scope::set_depth(int depth) {
  require_within(LimitKind::kNesting, static_cast<uint64_t>(depth));
  depth_ = depth;
}

Results Scope::lower_subgraph(const GraphProto& graph, Builder& target,
                              std::span<const Value> inputs, Value trip) const {
  std::optional<RandomStream> in_trip;
  if (random_ != nullptr && trip) in_trip = random_->in_trip(trip);
  Scope inner(progress_, target, opset_, in_trip ? &*in_trip : random_);
  inner.set_depth(depth_ + 1);
  inner.outer_ = this;
  inner.call_attributes_ = call_attributes_;
  return inner.lower(graph, inputs);
}

Results Scope::lower(const GraphProto& graph, std::span<const Value> inputs) {
  if (inputs.size() != graph.inputs.size()) {
    fail(Code::kInvalidModel, "its graph takes ", graph.inputs.size(), " inputs, but gets ",
         inputs.size());
  }
  progress_.nodes.add(graph.cost);
  values_.reserve(inputs.size() + graph.initializers.size() + graph.nodes.size());
  for (size_t i = 0; i < inputs.size(); ++i) values_[graph.inputs[i].name] = inputs[i];
  for (const TensorProto& tensor : graph.initializers) {
    if (tensor.constant) values_[tensor.name] = add_tensor(tensor.constant);
  }

  const OriginPtr outer_origin = builder_.origin();
  Refusals refusals;
  for (const NodeProto& node : graph.nodes) {
    options().cancellation.poll();
    if (refusals.spread_to(node)) continue;
    const auto origin = std::make_shared<Origin>(node.name, qualified_name(node));
    builder_.set_origin(origin);
    try {
      in_context([&] { return describe(origin); }, [&] { lower(node); });
    } catch (const Failure& failure) {
      if (failure.code() != Code::kUnsupported || depth_ > 0) throw;
      refusals.add(failure.what(), node);
    }
  }
  if (!refusals.lines().empty()) fail_with_obstacles(refusals.lines());
  builder_.set_origin(outer_origin);

  Results results;
  for (const ValueProto& output : graph.outputs) {
    results.push_back(find(output.name, builder_));
    if (!results.back()) fail(Code::kInvalidModel, "output ", quote(output.name), " has no value");
  }
  return results;
}

void Scope::lower(const NodeProto& node) {
  std::vector<Value> inputs;
  inputs.reserve(node.inputs.size());
  for (const std::string& name : node.inputs) inputs.push_back(find(name, builder_));
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  const FunctionProto* function = progress_.model.function_of(node);
  const Results results = function != nullptr ? lower_function(*function, node, std::move(inputs))
                                              : lower_operator(node, std::move(inputs));
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (i >= results.size() || !results[i]) {
      fail(Code::kUnsupported, "its output ", i, ", ", quote(node.outputs[i]),
           ", is not supported");
    }
    values_[node.outputs[i]] = results[i];
    // The names inside a function are the same for all of its calls.
    if (call_attributes_ == nullptr) Builder::name_result(results[i], node.outputs[i]);
  }
}

Attributes Scope::attributes_of(const NodeProto& node) const {
  Attributes attributes;
  for (const Attribute& attribute : node.attributes) {
    const Attribute* value = &attribute;
    if (!attribute.reference.empty()) {
      if (call_attributes_ == nullptr) {
        fail(Code::kInvalidModel, "attribute ", quote(attribute.name),
             " is a reference, outside a function");
      }
      const auto found = call_attributes_->find(attribute.reference);
      if (found == call_attributes_->end()) continue;
      value = found->second;
      if (value->graph) fail(Code::kUnsupported, "a function's attribute is a graph");
    }
    if (!attributes.emplace(attribute.name, value).second) {
      fail(Code::kInvalidModel, "attribute ", quote(attribute.name), " is given twice");
    }
  }
  return attributes;
}

Results Scope::lower_operator(const NodeProto& node, std::vector<Value> inputs) const {
  const Operator* row = find_operator(qualified_name(node));
  if (row == nullptr) fail(Code::kUnsupported, "the operator is not implemented");
  if (opset_ <= 0 && node.domain.empty()) {
    fail(Code::kInvalidModel, "the model does not say which opset it uses");
  }
  if (row->most_inputs != kAnyNumber && std::ssize(inputs) > row->most_inputs) {
    fail(Code::kInvalidModel, "it has ", inputs.size(), " inputs, but takes ", row->most_inputs);
  }
  Attributes attributes = attributes_of(node);
  for (const auto& [name, value] : attributes) {
    const std::string why = refusal(*row, name, value);
    if (!why.empty()) fail(Code::kUnsupported, why);
  }
  return row->lower(Call(*this, node, std::move(inputs), std::move(attributes)));
}

Results Scope::lower_function(const FunctionProto& function, const NodeProto& node,
                              std::vector<Value> inputs) const {
  Attributes attributes = attributes_of(node);
  const std::unordered_set<std::string_view> known(function.attribute_names.begin(),
                                                   function.attribute_names.end());
  for (const auto& [name, value] : attributes) {
    if (!known.contains(name))
      fail(Code::kInvalidModel, "its function has no attribute ", quote(name));
  }
  for (const Attribute& fallback : function.defaults) attributes.emplace(fallback.name, &fallback);
  inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
  Scope inner(progress_, builder_, function.opset, random_);
  inner.set_depth(depth_ + 1);
  inner.call_attributes_ = &attributes;
  return inner.lower(function.body, inputs);
}

}  // namespace twite::onnx
