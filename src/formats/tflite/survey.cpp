#include "formats/tflite/survey.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "formats/lowering/obstacles.h"
#include "formats/tflite/metadata.h"
#include "formats/tflite/operators.h"
#include "formats/tflite/roles.h"

namespace twite::tflite {
namespace {

// ---- Inputs and outputs

Spec spec_of(const TensorInfo& tensor, std::string name, bool is_input) {
  Spec spec{std::move(name), tensor.dtype};
  if (spec.name != tensor.name) spec.alias = tensor.name;
  spec.resizable = is_input;
  if (is_input || tensor.has_rank) {
    spec.shape.emplace();
    for (const int64_t size : tensor.signature) {
      spec.shape->push_back({size, size < 0 ? str(spec.name, '_', spec.shape->size()) : ""});
    }
    if (tensor.kind == TensorInfo::Kind::kComplex) spec.shape->push_back({2});
  }
  if (tensor.coding && !tensor.coding->scales.empty()) {
    spec.quantization = {tensor.coding->scales, {}, tensor.coding->axis};
    for (const int64_t zero : tensor.coding->zero_points) {
      spec.quantization->zero_points.push_back(static_cast<int32_t>(zero));
    }
  }
  return spec;
}

// One tensor may be several outputs, each with a name of its own in the signature.
std::vector<Spec> specs_of(const Subgraph& graph, const SignatureInfo::Names& names, bool inputs,
                           std::vector<std::string>& obstacles) {
  std::multimap<int64_t, const std::string*> unused;
  for (const auto& [name, tensor] : names) unused.emplace(tensor, &name);
  std::set<std::string> taken;
  std::vector<Spec> specs;
  for (const int64_t index : inputs ? graph.inputs : graph.outputs) {
    const TensorInfo& tensor = graph[index];
    std::string name = tensor.name;
    if (const auto entry = unused.lower_bound(index);
        entry != unused.end() && entry->first == index) {
      if (!entry->second->empty()) name = *entry->second;
      unused.erase(entry);
    }
    while (!taken.insert(name).second) name += str('#', specs.size());
    const bool is_handle = tensor.kind == TensorInfo::Kind::kResource;
    if (is_handle || !tensor.unsupported.empty()) {
      obstacles.push_back(str(inputs ? "input " : "output ", quote(name), ": ",
                              is_handle ? "element type RESOURCE" : tensor.unsupported));
    }
    specs.push_back(spec_of(tensor, std::move(name), inputs));
  }
  for (Spec& spec : specs) {
    if (!spec.alias.empty() && !taken.insert(spec.alias).second) spec.alias.clear();
  }
  return specs;
}

// ---- Operators

const char* why_unknown(const NodeInfo& node) {
  if (!node.is_custom) return "the operator is not implemented";
  if (node.kind.starts_with("Flex")) {
    return "a Flex operator, which needs TensorFlow itself; convert the model without "
           "SELECT_TF_OPS, and do this step outside it";
  }
  if (node.kind == "edgetpu-custom-op") {
    return "it holds code for the Edge TPU; open the file that was given to edgetpu_compiler";
  }
  return "a custom operator, whose code is not in the file; convert the model without "
         "allow_custom_ops, and do this step outside it";
}

std::set<std::string> refusals_of(const Subgraph& graph, const NodeInfo& node) {
  const Operator* row = find_operator(node);
  if (row == nullptr) return {why_unknown(node)};
  std::set<std::string> all;
  if (node.options_tag == row->options_tag) {
    constexpr int kMostFields = 64;
    const int count = std::min(node.options.field_count(), kMostFields);
    for (int field = row->option_count; field < count; ++field) {
      if (node.options.has(field)) all.insert(str("field ", field, " of its options"));
    }
  }
  for (const Ints* list : {&node.inputs, &node.outputs}) {
    for (const int64_t index : *list) {
      if (index == kNoTensor) continue;
      const TensorInfo& tensor = graph[index];
      if (!tensor.unsupported.empty()) all.insert(tensor.unsupported);
      if (tensor.kind == TensorInfo::Kind::kComplex && row->complex == Complex::kRefused) {
        all.insert("complex elements");
      }
    }
  }
  return all;
}

void list_operators(const ModelInfo& model, std::span<const size_t> reached, Survey& survey) {
  lowering::OperatorTally tally;
  for (const size_t index : reached) {
    const Subgraph& graph = model.subgraphs[index];
    for (const NodeInfo& node : graph.nodes) tally.count(node.kind, refusals_of(graph, node));
  }
  tally.list(survey.description.operators, survey.obstacles);
}

}  // namespace

std::vector<size_t> reached_from(const ModelInfo& model, size_t first) {
  std::vector<size_t> reached{first};
  std::vector<uint8_t> seen(model.subgraphs.size());
  seen[first] = 1;
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const NodeInfo& node : model.subgraphs[reached[i]].nodes) {
      for (const size_t callee : node.callees) {
        if (std::exchange(seen[callee], 1) == 0) reached.push_back(callee);
      }
    }
  }
  return reached;
}

Survey survey(const ModelInfo& model, size_t signature, const Cancellation& cancellation) {
  const SignatureInfo none;
  const SignatureInfo& chosen = model.signatures.empty() ? none : model.signatures.at(signature);
  const Subgraph& graph = model.subgraphs[chosen.subgraph];
  const std::vector<size_t> reached = reached_from(model, chosen.subgraph);

  Survey survey{.subgraph = chosen.subgraph, .resources = find_resources(model)};
  survey.states = find_states(model, survey.resources, reached);
  Description& description = survey.description;
  description.format = "tflite";
  description.format_version = str("schema ", model.version);
  description.producer = model.description;
  for (const SignatureInfo& each : model.signatures) description.signatures.push_back(each.key);
  description.signature = chosen.key;
  description.inputs = specs_of(graph, chosen.inputs, true, survey.obstacles);
  description.outputs = specs_of(graph, chosen.outputs, false, survey.obstacles);
  for (const StateInfo& state : survey.states) description.states.push_back(state.own);
  list_operators(model, reached, survey);
  list_weights(model, reached, description);
  add_metadata(model, chosen.subgraph, cancellation, description);
  return survey;
}

}  // namespace twite::tflite
