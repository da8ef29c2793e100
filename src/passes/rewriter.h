// How a pass works: it goes through a graph node by node, and a rule may put something else in a
// node's place. Whatever is left unused is dropped at the end, so a rule only ever adds, and its
// result is right whoever else reads the nodes that it looked through.
#pragma once

#include <functional>
#include <optional>

#include "graph/make.h"
#include "passes/passes.h"

namespace twite {

class Rewriter;

using Operands = std::span<const Value>;

// Gives what stands for the one result of `node`, or an absent value to keep the node. The node is
// the source graph's, and the operands are the new graph's. A rule may hold state: each graph and
// region is rewritten by a fresh copy of it.
using Rule = std::function<Value(Rewriter& rewriter, const Node& node, Operands operands)>;

Graph rewrite(const Graph& graph, const Rule& rule, const PassOptions& options);

// The same into an empty builder, to which more may then be added. It gives what stands for the
// graph's outputs, and makes none of them an output.
std::vector<Value> rewrite_into(Builder& builder, const Graph& graph, const Rule& rule,
                                const PassOptions& options);

// The same in place, on the graph that the builder has adopted, and gives whether it has changed.
// That graph is also the source, whose nodes up to the present one read the new values. So a rule
// must keep no reference into it from call to call, nor a table by its ids. It may be interrupted
// and called again for the same node.
bool edit(Builder& builder, const Rule& rule, const PassOptions& options);

class Rewriter {
 public:
  Rewriter(const Graph& source, Builder& builder, const PassOptions& options);

  const Graph& source() const { return source_; }
  Builder& builder() const { return builder_; }
  const PassOptions& options() const { return options_; }

  // What stands for an earlier value of the source. It has the same type.
  Value mapped(ValueId id) const { return mapped_[id]; }

  // How many operands and outputs a value is: one of the source, or a new one that stands for some.
  int uses(ValueId id) const { return source_uses_[id]; }
  int uses(Value value) const { return value.id() < std::ssize(uses_) ? uses_[value.id()] : 0; }

  // Whether the first of two results is computed after the second.
  bool is_later(Value a, Value b) const;

  bool edit_all(const Rule& rule);
  std::vector<Value> copy_all(const Rule& rule);
  Graph run(const Rule& rule);

 private:
  void copy(const Node& node, const Rule& pristine, const Rule& rule);
  void copy_whole(const Node& node, Operands operands, const Rule& pristine);
  bool edit_node(size_t index, std::vector<Value>& operands, const Rule& pristine,
                 const Rule& rule);
  void replace(const Node& node, Operands operands, Operands results);
  void map(ValueId id, Value value);

  const Graph& source_;
  Builder& builder_;
  const PassOptions& options_;
  std::vector<int> source_uses_;
  std::vector<int> uses_;
  std::vector<Value> mapped_;
  std::vector<int32_t> turns_;  // In place, for each node: the source node that it came with.
};

// A copy of the node that made a value of the new graph. It stays valid as the graph grows.
template <class AnyOp>
struct Made {
  AnyOp op;
  std::vector<Value> operands;
  OriginPtr origin;
};

std::vector<Value> operands_of(const Node& node, Builder& builder);

std::optional<Made<Op>> maker_of(Value value);

template <class T>
std::optional<Made<T>> made_by(Value value) {
  const Node* node = value.builder().graph().producer(value.id());
  if (node == nullptr || node->as<T>() == nullptr) return std::nullopt;
  return Made<T>{*node->as<T>(), operands_of(*node, value.builder()), node->origin};
}

ConstantPtr constant_of(Value value);  // Null if it is not one.

// The element of a float32 constant that has just one.
std::optional<float> scalar_of(const Graph& graph, ValueId id);
std::optional<float> scalar_of(Value value);

template <class... Kinds>
bool is_any_of(const Op& op) {
  return (std::holds_alternative<Kinds>(op) || ...);
}

}  // namespace twite
