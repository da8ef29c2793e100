#include "formats/onnx/quantized_ports.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/limits.h"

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

// Finds a graph's parts by name, since it may have thousands of ports.
class NameIndex {
 public:
  struct Entry {
    ConstantPtr constant;
    const NodeProto* maker = nullptr;  // If it is that node's first output.
    std::vector<const NodeProto*> readers;
  };

  explicit NameIndex(const GraphProto& graph) {
    for (const TensorProto& tensor : graph.initializers) {
      entries_[tensor.name].constant = tensor.constant;
    }
    for (const NodeProto& node : graph.nodes) {
      for (const std::string& name : node.inputs) {
        std::vector<const NodeProto*>& readers = entries_[name].readers;
        if (readers.empty() || readers.back() != &node) readers.push_back(&node);
      }
      if (node.outputs.empty() || node.outputs[0].empty()) continue;
      Entry& result = entries_[node.outputs[0]];
      result.maker = &node;
      for (const Attribute& attribute : node.attributes) {
        if (node.op_type == "Constant" && attribute.tensor) {
          result.constant = attribute.tensor->constant;
        }
      }
    }
  }

  // Many ports may share one long way, so each step counts.
  const Entry& operator[](std::string_view name) {
    if (++steps_ % kOperandsLikeANode == 0) nodes_.add(1);
    return entries_[name];
  }

  // Empty unless it is a constant number or vector.
  std::vector<double> numbers(std::string_view name) {
    constexpr int64_t kMostChannels = 1 << 16;
    const ConstantPtr& found = (*this)[name].constant;
    if (!found || found->shape().size() > 1 || found->count() > kMostChannels) return {};
    nodes_.add(static_cast<uint64_t>(found->count()) / kBytesLikeANode);
    return found->load().to_floats();
  }

 private:
  std::unordered_map<std::string_view, Entry> entries_;
  Tally nodes_{LimitKind::kNodes};
  uint64_t steps_ = 0;
};

int64_t integer_attribute(const NodeProto& node, std::string_view name, int64_t otherwise) {
  const auto found = std::ranges::find(node.attributes, name, &Attribute::name);
  return found == node.attributes.end() || found->ints.empty() ? otherwise : found->ints[0];
}

std::optional<Quantization> quantization_at(NameIndex& index, const NodeProto& node, size_t place,
                                            const Spec& spec) {
  if (place == 0 || place >= node.inputs.size()) return std::nullopt;
  const std::vector<double> scales = index.numbers(node.inputs[place]);
  std::vector<double> zeros(scales.size());
  if (place + 1 < node.inputs.size() && !node.inputs[place + 1].empty()) {
    zeros = index.numbers(node.inputs[place + 1]);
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

std::optional<Quantization> input_quantization(NameIndex& index, const Spec& input) {
  constexpr size_t kMostViews = 16;
  std::optional<Quantization> agreed;
  std::vector<std::string_view> views{input.name};
  for (size_t i = 0; i < views.size(); ++i) {
    for (const NodeProto* node : index[views[i]].readers) {
      if (node->op_type == "Shape") continue;
      if (node->inputs[0] != views[i]) return std::nullopt;
      if (only_rearranges(*node) && views.size() < kMostViews) {
        views.emplace_back(node->outputs[0]);
        continue;
      }
      auto how = quantization_at(index, *node, scale_places(*node).of_input, input);
      if (how && how->scales.size() > 1 && i > 0) return std::nullopt;
      if (!how || (agreed && (agreed->scales != how->scales || agreed->axis != how->axis ||
                              agreed->zero_points != how->zero_points))) {
        return std::nullopt;
      }
      agreed = std::move(how);
    }
  }
  return agreed;
}

std::optional<Quantization> output_quantization(NameIndex& index, const Spec& output) {
  const NodeProto* last = index[output.name].maker;
  const NodeProto* node = last;
  while (node != nullptr && only_rearranges(*node)) node = index[node->inputs[0]].maker;
  if (node == nullptr) return std::nullopt;
  auto how = quantization_at(index, *node, scale_places(*node).of_result, output);
  return how && (how->scales.size() == 1 || node == last) ? std::move(how) : std::nullopt;
}

}  // namespace

void describe_quantized_ports(const GraphProto& graph, Description& description) {
  if (std::ranges::none_of(description.inputs, may_be_quantized) &&
      std::ranges::none_of(description.outputs, may_be_quantized)) {
    return;
  }
  NameIndex index(graph);
  for (Spec& input : description.inputs) {
    if (may_be_quantized(input)) input.quantization = input_quantization(index, input);
  }
  for (Spec& output : description.outputs) {
    if (may_be_quantized(output)) output.quantization = output_quantization(index, output);
  }
}

}  // namespace twite::onnx
