#include "formats/onnx/survey.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "formats/lowering/obstacles.h"
#include "formats/lowering/random.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/quantized_ports.h"
#include "formats/onnx/roles.h"
#include "formats/spec_notes.h"

namespace twite::onnx {
namespace {

// What is unsupported about the value's type, or nothing. Only inputs must declare one.
std::string type_refusal(const ValueProto& value) {
  if (value.container != nullptr) return str("type ", value.container);
  if (value.element_type == 0 || dtype_of(value.element_type) != DType::kUnknown) return {};
  return str("element type ", element_type_name(value.element_type));
}

bool is_sequence(const ValueProto& value) {
  return value.container != nullptr && std::string_view(value.container) == "sequence";
}

Spec spec_of(const ValueProto& value) {
  Spec spec{value.name, dtype_of(value.element_type)};
  if (!value.shape) return spec;
  spec.shape.emplace();
  for (size_t i = 0; i < value.shape->size(); ++i) {
    const int64_t size = (*value.shape)[i].size;
    spec.shape->push_back({size, size < 0 ? axis_name(value, i) : ""});
  }
  return spec;
}

std::string why_unknown(const NodeProto& node) {
  if (node.domain == "com.microsoft.nchwc") {
    return "it is laid out for one processor; optimize the model with ORT_ENABLE_EXTENDED at most";
  }
  const std::string prefix = node.domain + ":";
  const auto in_domain = [&](const std::string& name) { return name.starts_with(prefix); };
  if (node.domain.empty() || std::ranges::any_of(operator_names(), in_domain)) {
    return "the operator is not implemented";
  }
  return str("the domain ", quote(node.domain), " is not implemented");
}

class Surveyor {
 public:
  explicit Surveyor(const ModelProto& model) : model_(model) {}

  Survey run() {
    pending_.push_back(&model_.graph);
    while (!pending_.empty()) {
      const GraphProto* graph = pending_.back();
      pending_.pop_back();
      visit(*graph);
    }
    Description& description = survey_.description;
    description.format = "onnx";
    description.format_version = str("opset ", model_.opset, ", IR ", model_.ir_version);
    description.producer = model_.producer;
    description.metadata = model_.metadata;
    list_values("input ", model_.graph.inputs, description.inputs);
    list_values("output ", model_.graph.outputs, description.outputs);
    describe_quantized_ports(model_.graph, description);
    take_notes(description);
    if (draws_)
      description.states.push_back({OwnState::Kind::kRandom, lowering::kRandomStreamName});
    Roles roles = find_roles(model_);
    description.weights = std::move(roles.weights);
    survey_.labels = std::move(roles.labels);
    tally_.list(description.operators, survey_.obstacles);
    list_opset();
    return std::move(survey_);
  }

 private:
  void visit(const GraphProto& graph) {
    for (const auto* values : {&graph.inputs, &graph.outputs}) {
      for (const ValueProto& value : *values) {
        if (&graph != &model_.graph && is_sequence(value)) continue;  // Resolved at import.
        const std::string why = type_refusal(value);
        if (!why.empty()) odd_values_[value.name] = why;
      }
    }
    for (const TensorProto& tensor : graph.initializers) {
      count_weight(tensor);
      if (tensor.constant) continue;
      odd_values_[tensor.name] = str("element type ", element_type_name(tensor.element_type));
    }
    for (const NodeProto& node : graph.nodes) visit(node);
  }

  void visit(const NodeProto& node) {
    for (const Attribute& attribute : node.attributes) {
      if (attribute.graph) pending_.push_back(attribute.graph.get());
      if (attribute.tensor && node.op_type == "Constant") count_weight(*attribute.tensor);
    }
    if (const FunctionProto* function = model_.function_of(node)) {
      if (called_.insert(function).second) pending_.push_back(&function->body);
      return;
    }
    const std::string name = qualified_name(node);
    tally_.count(name, refusals(node, find_operator(name)));
    draws_ = draws_ || may_draw(node);
  }

  std::set<std::string> refusals(const NodeProto& node, const Operator* row) const {
    if (row == nullptr) return {why_unknown(node)};
    std::set<std::string> all;
    for (const Attribute& attribute : node.attributes) {
      all.insert(refusal(*row, attribute.name, attribute.reference.empty() ? &attribute : nullptr));
    }
    for (const auto* names : {&node.inputs, &node.outputs}) {
      for (const std::string& name : *names) {
        const auto odd = odd_values_.find(name);
        if (odd != odd_values_.end()) all.insert(odd->second);
      }
    }
    all.erase("");
    return all;
  }

  void count_weight(const TensorProto& tensor) {
    if (!tensor.constant) return;
    const Constant& constant = *tensor.constant;
    survey_.description.parameter_count += static_cast<uint64_t>(constant.count());
    survey_.description.parameter_bytes += byte_size(constant.dtype(), constant.count());
  }

  void list_values(const char* role, const std::vector<ValueProto>& values,
                   std::vector<Spec>& specs) {
    for (const ValueProto& value : values) {
      specs.push_back(spec_of(value));
      const std::string why = type_refusal(value);
      if (!why.empty()) survey_.obstacles.push_back(str(role, quote(value.name), ": ", why));
    }
  }

  // A later opset may give a known operator another meaning. What an earlier one does otherwise is
  // asked for by attributes, which are refused, so its age matters only as the way out.
  void list_opset() {
    int64_t newest = model_.opset;
    for (const FunctionProto* function : called_) newest = std::max(newest, function->opset);
    if (newest > kNewestOpset) {
      survey_.obstacles.push_back(str("opset ", newest, ": export the model with opset ",
                                      kNewestOpset, " or an earlier one"));
    } else if (newest > 0 && newest < kOldestOpset && !survey_.obstacles.empty()) {
      survey_.obstacles.push_back(str("opset ", newest, ": raise it to ", kOldestOpset,
                                      " or later with onnx.version_converter"));
    }
  }

  const ModelProto& model_;
  Survey survey_;
  bool draws_ = false;
  std::vector<const GraphProto*> pending_;
  std::set<const FunctionProto*> called_;
  lowering::OperatorTally tally_;
  std::unordered_map<std::string_view, std::string> odd_values_;  // Of types that Twite lacks.
};

}  // namespace

Survey survey(const ModelProto& model) { return Surveyor(model).run(); }

std::string axis_name(const ValueProto& value, size_t axis) {
  const std::string& name = (*value.shape)[axis].name;
  // Paddle calls every axis that may change "?". Such a name says nothing of which are equal.
  const bool is_placeholder = name == "?" || name == "-1" || name == "None" || name.empty();
  return is_placeholder ? str(value.name, '_', axis) : name;
}

}  // namespace twite::onnx
