#include "formats/tflite/roles.h"

#include <set>

#include "base/text.h"
#include "formats/lowering/words.h"

namespace twite::tflite {
namespace {

using lowering::is_among;

constexpr std::string_view kLayers =
    "BATCH_MATMUL BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN CONV_2D CONV_3D "
    "CONV_3D_TRANSPOSE Convolution2DTransposeBias DEPTHWISE_CONV_2D EMBEDDING_LOOKUP "
    "FULLY_CONNECTED GATHER LSTM PRELU RNN SVDF TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM "
    "UNIDIRECTIONAL_SEQUENCE_RNN";
constexpr std::string_view kScalesAndShifts = "ADD MUL SUB";
constexpr std::string_view kConversions = "CAST DENSIFY DEQUANTIZE RESHAPE TRANSPOSE";

// Marks the weights with their plain names.
void find_weights(Subgraph& graph) {
  // For each tensor, the float constant that it is a form of.
  std::vector<TensorInfo*> forms;
  for (TensorInfo& tensor : graph.tensors) {
    const bool is_weight = tensor.constant && is_float(tensor.dtype) && !tensor.is_variable;
    forms.push_back(is_weight ? &tensor : nullptr);
    // So that a trainer can refuse it by name.
    if (tensor.constant && tensor.coding && !is_float(tensor.dtype)) tensor.label = tensor.name;
  }
  for (const int64_t input : graph.inputs) forms[static_cast<size_t>(input)] = nullptr;

  // A GATHER of other things is no embedding. It cuts sound into frames, for one.
  const auto has_table = [&](const NodeInfo& node) {
    const int64_t table = node.inputs.empty() ? kNoTensor : node.inputs[0];
    return table != kNoTensor &&
           (forms[static_cast<size_t>(table)] != nullptr || !graph[table].label.empty());
  };
  bool after_layer = false;  // Arithmetic before the first one prepares the input.
  for (const NodeInfo& node : graph.nodes) {
    const bool is_layer =
        is_among(node.kind, kLayers) && (node.kind != "GATHER" || has_table(node));
    const bool is_arithmetic = is_among(node.kind, kScalesAndShifts);
    for (const int64_t input : node.inputs) {
      TensorInfo* weight = input == kNoTensor ? nullptr : forms[static_cast<size_t>(input)];
      if (weight == nullptr) continue;
      if (is_layer || (is_arithmetic && weight->constant->count() > 1)) {
        weight->label = weight->name;
        weight->is_parameter = weight->is_parameter || is_layer || after_layer;
      } else if (input == node.inputs[0] && !node.outputs.empty() &&
                 is_among(node.kind, kConversions)) {
        forms[static_cast<size_t>(node.outputs[0])] = weight;
      }
    }
    after_layer = after_layer || is_layer;
  }
}

}  // namespace

void label_weights(ModelInfo& model) {
  std::set<std::string> taken;
  for (Subgraph& graph : model.subgraphs) {
    find_weights(graph);
    for (TensorInfo& tensor : graph.tensors) {
      while (!tensor.label.empty() && !taken.insert(tensor.label).second) {
        tensor.label += str('#', taken.size());
      }
    }
  }
}

void list_weights(const ModelInfo& model, std::span<const size_t> subgraphs,
                  Description& description) {
  using Role = NamedWeight::Role;
  for (const size_t index : subgraphs) {
    for (const TensorInfo& tensor : model.subgraphs[index].tensors) {
      if (!tensor.constant) continue;
      description.parameter_count += static_cast<uint64_t>(tensor.constant->count());
      description.parameter_bytes += tensor.stored.size;
      if (tensor.label.empty() || !is_float(tensor.dtype)) continue;
      description.weights.push_back({tensor.label, tensor.constant,
                                     tensor.is_parameter ? Role::kParameter : Role::kConstant});
    }
  }
}

}  // namespace twite::tflite
