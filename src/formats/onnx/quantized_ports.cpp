#include "formats/onnx/quantized_ports.h"

#include <algorithm>
#include <cmath>

namespace twite::onnx {
namespace {

// The operands that are the scales of a node's first input and of its result, or 0. Each is
// followed by its zero point.
struct ScalePlaces {
  std::string_view op_type;
  size_t of_input;
  size_t of_result;
};
constexpr ScalePlaces kScalePlaces[] = {
    {"DequantizeLinear", 1, 0},
    {"QuantizeLinear", 0, 1},
    {"QLinearConv", 1, 6},
    {"QLinearMatMul", 1, 6},
};

ScalePlaces scale_places(const NodeProto& node) {
  const auto* row = std::ranges::find(kScalePlaces, node.op_type, &ScalePlaces::op_type);
  return row == std::end(kScalePlaces) ? ScalePlaces{} : *row;
}

// Empty unless it is a constant number or vector.
std::vector<double> constant_operand(const GraphProto& graph, const std::string& name) {
  constexpr int64_t kMostChannels = 1 << 16;
  ConstantPtr found;
  for (const TensorProto& tensor : graph.initializers) {
    if (tensor.name == name) found = tensor.constant;
  }
  for (const NodeProto& node : graph.nodes) {
    if (node.op_type != "Constant" || std::ranges::count(node.outputs, name) == 0) continue;
    for (const Attribute& attribute : node.attributes) {
      if (attribute.tensor) found = attribute.tensor->constant;
    }
  }
  if (!found || found->shape().size() > 1 || found->count() > kMostChannels) return {};
  return found->load().to_floats();
}

int64_t integer_attribute(const NodeProto& node, std::string_view name, int64_t otherwise) {
  const auto found = std::ranges::find(node.attributes, name, &Attribute::name);
  return found == node.attributes.end() || found->ints.empty() ? otherwise : found->ints[0];
}

std::optional<Quantization> quantization_at(const GraphProto& graph, const NodeProto& node,
                                            size_t place, const Spec& spec) {
  if (place == 0 || place >= node.inputs.size()) return std::nullopt;
  const std::vector<double> scales = constant_operand(graph, node.inputs[place]);
  std::vector<double> zeros(scales.size());
  if (place + 1 < node.inputs.size() && !node.inputs[place + 1].empty()) {
    zeros = constant_operand(graph, node.inputs[place + 1]);
  }
  if (scales.empty() || zeros.size() != scales.size()) return std::nullopt;

  Quantization how;
  for (size_t i = 0; i < scales.size(); ++i) {
    // The import refuses what is wrong here, with its reason.
    if (!(scales[i] > 1e-37 && scales[i] < 1e37 && std::abs(zeros[i]) <= UINT16_MAX)) return {};
    how.scales.push_back(static_cast<float>(scales[i]));
    how.zero_points.push_back(static_cast<int32_t>(zeros[i]));
  }
  if (scales.size() == 1) return how;
  const bool by_axis = node.inputs.size() <= 3 && integer_attribute(node, "block_size", 0) == 0;
  const int64_t rank = spec.shape ? std::ssize(*spec.shape) : 0;
  const int64_t axis = integer_attribute(node, "axis", 1);
  if (!by_axis || axis < -rank || axis >= rank) return std::nullopt;
  how.axis = static_cast<int>(axis < 0 ? axis + rank : axis);
  return how;
}

bool may_be_quantized(const Spec& spec) {
  return is_integer(spec.dtype) && (dtype_bits(spec.dtype) == 8 || dtype_bits(spec.dtype) == 16);
}

// Through these, one scale for all elements stays right.
bool only_rearranges(const NodeProto& node) {
  constexpr std::string_view kTypes[] = {"Flatten", "Identity",  "Reshape",
                                         "Squeeze", "Transpose", "Unsqueeze"};
  return !node.inputs.empty() && !node.outputs.empty() &&
         std::ranges::count(kTypes, node.op_type) != 0;
}

std::optional<Quantization> input_quantization(const GraphProto& graph, const Spec& input) {
  constexpr size_t kMostViews = 16;
  std::optional<Quantization> agreed;
  std::vector<std::string_view> views{input.name};
  const auto is_view = [&](const std::string& name) { return std::ranges::count(views, name) > 0; };
  for (const NodeProto& node : graph.nodes) {
    if (node.op_type == "Shape" || std::ranges::none_of(node.inputs, is_view)) continue;
    if (!is_view(node.inputs[0])) return std::nullopt;
    if (only_rearranges(node) && views.size() < kMostViews) {
      views.emplace_back(node.outputs[0]);
      continue;
    }
    auto how = quantization_at(graph, node, scale_places(node).of_input, input);
    if (how && how->scales.size() > 1 && node.inputs[0] != input.name) return std::nullopt;
    if (!how || (agreed && (agreed->scales != how->scales || agreed->axis != how->axis ||
                            agreed->zero_points != how->zero_points))) {
      return std::nullopt;
    }
    agreed = std::move(how);
  }
  return agreed;
}

}  // namespace

void describe_quantized_ports(const GraphProto& graph, Description& description) {
  for (Spec& input : description.inputs) {
    if (may_be_quantized(input)) input.quantization = input_quantization(graph, input);
  }
  for (Spec& output : description.outputs) {
    if (!may_be_quantized(output)) continue;
    // Back through what only renames or reshapes it. A node comes after those that it reads from.
    std::string_view name = output.name;
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      if (node->outputs.empty() || node->outputs[0] != name) continue;
      if (only_rearranges(*node)) {
        name = node->inputs[0];
        continue;
      }
      auto how = quantization_at(graph, *node, scale_places(*node).of_result, output);
      if (how && (how->scales.size() == 1 || name == output.name))
        output.quantization = std::move(how);
      break;
    }
  }
}

}  // namespace twite::onnx
