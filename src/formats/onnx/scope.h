// The walk over a graph's nodes, which gives each of its names a value.
#pragma once

#include <string_view>
#include <unordered_map>

#include "formats/lowering/random.h"
#include "formats/model_file.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/proto.h"
#include "graph/builder.h"

namespace twite::onnx {

// The names that the file's tensors have in the graph, each its own. A float has one only if it is
// among the description's weights.
using Labels = std::unordered_map<const Constant*, std::string>;

// Adds the model's nodes to `builder`, and gives its outputs. `random` is null if no node may draw.
Results lower_model(const ModelProto& model, const Labels& labels, Builder& builder,
                    std::span<const Value> inputs, lowering::RandomStream* random,
                    const ImportOptions& options);

// A node's attributes, with references to those of a function's call resolved.
using Attributes = std::map<std::string_view, const Attribute*>;

struct Progress;

// The names of one graph: the model's, a subgraph or the body of a function.
class Scope {
 public:
  Scope(Progress& progress, Builder& builder, int64_t opset, lowering::RandomStream* random)
      : progress_(progress), builder_(builder), opset_(opset), random_(random) {}

  Builder& builder() const { return builder_; }
  int64_t opset() const { return opset_; }
  const ImportOptions& options() const;

  // The value of a name here or in an enclosing graph, as a value of `user`, which is this scope's
  // builder or a region of it. Absent for an input that is left out.
  Value find(std::string_view name, Builder& user) const;

  // Lowers a graph that sees this one's names, into this builder or a region of it. The body of a
  // loop needs the number of its `trip`, so that it draws anew each time.
  Results lower_subgraph(const GraphProto& graph, Builder& target, std::span<const Value> inputs,
                         Value trip = {}) const;

  Value add_tensor(const ConstantPtr& tensor) const;  // Under its label.

  // A new key for lowering/random.h.
  Value random_key(std::optional<int64_t> seed) const;

  // Counts work, in nodes, against the limit on what one import may expand to.
  void spend(int64_t steps) const;

  Results lower(const GraphProto& graph, std::span<const Value> inputs);

 private:
  void lower(const NodeProto& node);
  Results lower_operator(const NodeProto& node, std::vector<Value> inputs) const;
  Results lower_function(const FunctionProto& function, const NodeProto& node,
                         std::vector<Value> inputs) const;
  Attributes attributes_of(const NodeProto& node) const;
  void set_depth(int depth);

  Progress& progress_;
  Builder& builder_;
  int64_t opset_;
  lowering::RandomStream* random_;
  int depth_ = 0;
  const Scope* outer_ = nullptr;
  const Attributes* call_attributes_ = nullptr;  // Inside a function.
  std::unordered_map<std::string_view, Value> values_;
};

}  // namespace twite::onnx
