// Copies a graph into a builder, and then walks the copy backwards to add its gradients.
#pragma once

#include <functional>

#include "autodiff/paths.h"
#include "autodiff/rules.h"

namespace twite::autodiff {

// What all tapes of one differentiation share.
struct Context {
  const PassOptions& options;
  Paths paths;
  std::vector<std::shared_ptr<const Graph>> regions;  // New ones, which `paths` may know.
};

// A node's results, and the rule that goes back through it.
struct Recorded {
  std::vector<Value> results;
  std::function<void(const Step& step)> rule;
};

class Tape {
 public:
  Tape(Builder& builder, Context& context) : builder_(builder), context_(context) {}

  // Adds the graph's nodes on these values of the builder, and gives its outputs. Gradients will
  // be asked for the `wanted` inputs, and given for the `seeded` outputs. Call it once.
  std::vector<Value> record(const Graph& graph, std::span<const Value> inputs, const Flags& wanted,
                            const Flags& seeded);

  // Gives an output its gradient, which may be compact.
  void seed(Value output, Value gradient);

  // Adds the nodes that carry the gradients back.
  void reverse();

  // An input's gradient, which may be compact or absent. It is given only once.
  Value take(Value input) { return gradients_.take(input); }

 private:
  std::vector<Value> record_active(const Graph& graph, const Node& node,
                                   std::span<const Value> operands, const Flags& wanted,
                                   const Flags& seeded);
  void reverse_node(size_t index);

  Builder& builder_;
  Context& context_;
  Gradients gradients_;
  Flags varied_;  // By value of the builder.
  size_t first_node_ = 0;
  size_t end_node_ = 0;
  std::unordered_map<size_t, std::function<void(const Step&)>> own_rules_;  // By node.
};

// ---- control.cpp

// Why no gradient can pass this If or Loop, or null. Null for any other node.
const char* control_obstacle(const Graph& graph, const Node& node);

void pull_back_branches(Context& context, const op::If& op, const Step& step);

// ---- loop.cpp

// Adds the loop so that it keeps what its gradient needs. `wanted` is by operand, and `seeded` by
// result.
Recorded record_loop(Context& context, const Graph& graph, const Node& node,
                     std::span<const Value> operands, const Flags& wanted, const Flags& seeded);

}  // namespace twite::autodiff
