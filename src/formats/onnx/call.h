// One node as its lowering sees it. Whatever is missing, or has the wrong type, fails with
// kInvalidModel, and the walk puts the node's name before the message.
#pragma once

#include <initializer_list>

#include "formats/lowering/expect.h"
#include "formats/onnx/scope.h"
#include "graph/make.h"

namespace twite::onnx {

using namespace lowering;

using Ints = std::vector<int64_t>;

class Call {
 public:
  Call(const Scope& scope, const NodeProto& node, std::vector<Value> inputs, Attributes attributes)
      : scope_(scope),
        node_(node),
        inputs_(std::move(inputs)),
        attributes_(std::move(attributes)) {}

  const Scope& scope() const { return scope_; }
  Builder& builder() const { return scope_.builder(); }
  int64_t opset() const { return scope_.opset(); }

  // ---- Inputs and outputs

  Value input(size_t index) const;
  Value input(size_t index, int least_rank, int most_rank = kMaxRank) const;
  Value optional_input(size_t index) const;
  // The only one that may be a sequence. It is optional too.
  Value any_input(size_t index) const { return index < inputs_.size() ? inputs_[index] : Value(); }
  size_t input_count() const { return inputs_.size(); }
  // In the file. Not for a call that comes from lower_as.
  std::string_view input_name(size_t index) const {
    return index < node_.inputs.size() ? node_.inputs[index] : std::string_view();
  }
  Value scalar_input(size_t index) const;             // Of one element, with its axes dropped.
  std::vector<Value> inputs(size_t first = 0) const;  // All from `first` on.

  // The elements of an input that must be known now. `what` is a literal that names it.
  Ints known_ints(size_t index, const char* what) const;
  int64_t known_int(size_t index, const char* what) const;
  // The elements of an integer input, which may depend on sizes, or on data if none is negative.
  Shape sizes(size_t index, const char* what) const;
  // Whether an input's elements change with the data, so that only the run will tell them.
  bool is_data(size_t index) const;

  size_t output_count() const { return node_.outputs.size(); }
  bool wants(size_t output) const {
    return output < output_count() && !node_.outputs[output].empty();
  }

  // ---- Attributes. Without a fallback, one is required.

  bool has(std::string_view name) const { return attributes_.contains(name); }
  size_t attribute_count() const { return attributes_.size(); }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const {
    return integer(name, fallback ? 1 : 0) != 0;
  }
  float real(std::string_view name, std::optional<float> fallback = {}) const;
  std::string_view text(std::string_view name, const char* fallback = nullptr) const;
  DType dtype(std::string_view name, DType fallback = DType::kUnknown) const;
  int axis(int rank, int64_t fallback) const {
    return make::axis_in(integer("axis", fallback), rank);
  }
  const ConstantPtr& tensor(std::string_view name) const;
  const GraphProto& graph(std::string_view name) const;

  // A list that is absent is empty.
  Ints integers(std::string_view name) const;
  std::vector<float> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  // A list of `count`, which are all `fallback` if it is absent.
  Ints integers(std::string_view name, int count, int64_t fallback) const;

  // What the attribute's text stands for. The first choice is the default.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<const char*, T>> choices) const {
    const std::string_view chosen = text(name, choices.begin()->first);
    for (const auto& [word, meaning] : choices) {
      if (chosen == word) return meaning;
    }
    fail(Code::kUnsupported, "attribute ", name, " = ", quote(chosen));
  }

  // A list that is an attribute in early opsets and an input in later ones, or neither. `name` is a
  // literal. The sizes may be negative, even if they depend on data.
  std::optional<Ints> moved_ints(const char* name, size_t index) const;
  std::optional<Shape> moved_sizes(const char* name, size_t index) const;
  bool is_attribute(std::string_view name, size_t index) const;  // Fails if it is both.

  // ---- Fused operators

  // What the standard operator `name` gives for these inputs. Its attributes are those of this
  // node that start with `prefix`, without it.
  Results lower_as(std::string_view name, std::vector<Value> inputs,
                   std::string_view prefix = {}) const;

 private:
  const Attribute* find(std::string_view name, Attribute::Type type, bool required) const;

  const Scope& scope_;
  const NodeProto& node_;
  std::vector<Value> inputs_;
  Attributes attributes_;
};

// Attribute p of the operators that take a p-norm.
inline double norm_order(const Call& call) {
  const int64_t p = call.integer("p", 2);
  expect(p >= 1, "attribute p is ", p, ", but must be at least 1");
  return static_cast<double>(p);
}

template <class List>
List required(std::optional<List> list, const char* name) {
  if (!list) fail(Code::kInvalidModel, "its ", name, " are missing");
  return std::move(*list);
}

// The `count` axes that other lists have entries for, in their order. By default, the first ones.
Dims listed_axes(const std::optional<Ints>& axes, int rank, size_t count);

}  // namespace twite::onnx
