// One walk notes what each value is made of. A node that takes a fixed value then passes a verdict
// on it, which travels back through reshapes and arithmetic to the file's tensors.
#include "formats/onnx/roles.h"

#include <algorithm>
#include <unordered_map>

#include "base/limits.h"
#include "base/text.h"
#include "formats/lowering/words.h"
#include "graph/builder.h"

namespace twite::onnx {
namespace {

// Bits, since a tensor may have several uses.
enum Verdict : uint8_t {
  kOfProduct = 1,    // The weight or bias of a convolution, a dense layer or an embedding.
  kOfLayer = 2,      // A scale or a bias of any size, which exporters also fill in with constants.
  kAddend = 4,       // Added to or joined with a hidden value: a bias, positions, a class token.
  kFactor = 8,       // Multiplies a hidden value. A list is a scale; a table is a mask or rotary.
  kBesideData = 16,  // Any operand of arithmetic with data, such as the input's mean.
  kRunning = 32,
  kSetting = 64,  // The import may read it.
};

struct RoleUse {
  const char* operators;
  uint32_t inputs;  // A bit for each.
  Verdict verdict;
};

constexpr uint32_t kAllInputs = ~0U;
constexpr uint32_t kLaterInputs = ~1U;

constexpr RoleUse kRoleUses[] = {
    {"Conv ConvTranspose FusedConv CausalConvWithState", 0b110, kOfProduct},
    {"DeformConv", 0b1010, kOfProduct},
    {"GRU LSTM RNN", 0b10001110, kOfProduct},
    {"EmbedLayerNormalization", 0b1111100, kOfProduct},
    {"GroupedMatMul", 0b10, kOfProduct},
    {"Gemm FusedGemm", 0b100, kOfLayer},
    {"BatchNormalization GroupNormalization InstanceNormalization LayerNormalization "
     "RMSNormalization SimplifiedLayerNormalization PRelu BiasGelu FastGelu",
     0b110, kOfLayer},
    {"SkipLayerNormalization SkipSimplifiedLayerNormalization", 0b11100, kOfLayer},
    {"MultiHeadAttention", 0b1000, kOfLayer},
    {"BatchNormalization", 0b11000, kRunning},
    {"Clip DequantizeLinear Dropout OneHot Pad Pow QuantizeLinear Resize Upsample", kLaterInputs,
     kSetting},
    {"Range", kAllInputs, kSetting},
};

// These only move or convert their first input, or for Concat all.
constexpr const char* kMoves =
    "Cast CastLike Concat DequantizeLinear Dropout Expand Flatten Gather Identity Pad "
    "QuantizeLinear Reshape Resize ScatterND Slice Split Squeeze Tile Transpose Unsqueeze";
// Weights stay weights through these, as in weight normalization. Through a cosine they do not.
constexpr const char* kReparametrizations =
    "Abs Add Clip Div Exp Mul Neg Sigmoid Softplus Sub Sum Tanh";
constexpr const char* kMatrixProducts = "Einsum FusedGemm FusedMatMul Gemm MatMul TransposeMatMul";
constexpr const char* kDecisions =
    "ArgMax ArgMin Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual NonZero";

using lowering::is_among;

bool casts_to_integers(const NodeProto& node) {
  return node.op_type == "Cast" && std::ranges::any_of(node.attributes, [](const Attribute& to) {
           return to.name == "to" && !to.ints.empty() && !is_float(dtype_of(to.ints[0]));
         });
}

class RoleFinder {
 public:
  explicit RoleFinder(const ModelProto& model) : model_(model) {}

  Roles run() {
    Names names;
    const size_t values = model_.graph.initializers.size() + model_.graph.nodes.size();
    names.flows.reserve(values);
    flows_.reserve(values + model_.graph.inputs.size() + 1);
    for (const ValueProto& input : model_.graph.inputs) names.flows[input.name] = add({Kind::kRaw});
    walk(model_.graph, names, 0);
    return list();
  }

 private:
  enum class Kind : uint8_t {
    kFixed,       // It follows from the file's tensors and from sizes.
    kRaw,         // An input, at most moved, scaled or shifted.
    kProduct,     // Straight from a product with weights.
    kScores,      // A product of two hidden values, as in attention. What is added is a mask.
    kNormalized,  // A quotient of two hidden values.
    kHidden,
  };

  struct Flow {
    Kind kind = Kind::kFixed;
    std::vector<size_t> from;   // The fixed values that it is made of.
    bool passes_roles = true;   // Otherwise only kSetting travels on to those.
    bool is_looked_up = false;  // In a table.
    bool is_list = false;       // It comes from a tensor with one long axis at most.
    uint8_t verdicts = 0;
  };

  struct Stored {
    const TensorProto* tensor;
    std::string_view name;
    bool in_node;
    size_t flow;
  };

  struct Names {
    const Names* outer = nullptr;
    std::unordered_map<std::string_view, size_t> flows;
  };

  static constexpr size_t kAbsent = 0;

  size_t add(Flow flow) {
    flows_.push_back(std::move(flow));
    return flows_.size() - 1;
  }

  size_t add(const TensorProto& tensor, std::string_view name, bool in_node) {
    if (!tensor.constant) return kAbsent;
    const auto [place, is_new] = flow_of_.emplace(&tensor, flows_.size());
    if (!is_new) return place->second;
    stored_.push_back({&tensor, name, in_node, flows_.size()});
    const Dims& shape = tensor.constant->shape();
    return add({.is_list = std::ranges::count(shape, 1) + 1 >= shape.size()});
  }

  static size_t find(const Names& innermost, std::string_view name) {
    for (const Names* names = &innermost; names != nullptr; names = names->outer) {
      const auto found = names->flows.find(name);
      if (found != names->flows.end()) return found->second;
    }
    return kAbsent;
  }

  bool is_fixed(size_t flow) const { return flows_[flow].kind == Kind::kFixed; }

  void judge(size_t start, Verdict verdict) {
    for (std::vector<size_t> pending{start}; !pending.empty();) {
      Flow& flow = flows_[pending.back()];
      pending.pop_back();
      if ((flow.verdicts & verdict) != 0) continue;
      flow.verdicts |= verdict;
      if (!flow.passes_roles && verdict != kSetting) continue;
      pending.insert(pending.end(), flow.from.begin(), flow.from.end());
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than the limit on nesting.
  void walk(const GraphProto& graph, Names& names, uint64_t depth) {
    require_within(LimitKind::kNesting, depth);
    nodes_.add(graph.cost);
    for (const TensorProto& tensor : graph.initializers) {
      names.flows[tensor.name] = add(tensor, tensor.name, false);
    }
    for (const NodeProto& node : graph.nodes) {
      std::vector<size_t> inputs;
      inputs.reserve(node.inputs.size());
      for (const std::string& name : node.inputs) inputs.push_back(find(names, name));
      std::vector<size_t> results;
      if (const FunctionProto* function = model_.function_of(node)) {
        const GraphProto& body = function->body;
        Names inner;
        for (size_t i = 0; i < std::min(inputs.size(), body.inputs.size()); ++i) {
          inner.flows[body.inputs[i].name] = inputs[i];
        }
        walk(body, inner, depth + 1);
        for (const ValueProto& output : body.outputs) results.push_back(find(inner, output.name));
      } else {
        results.assign(node.outputs.size(), visit(node, inputs));
      }
      for (const Attribute& attribute : node.attributes) {
        if (!attribute.graph) continue;
        Names inner{&names};
        const size_t hidden = add({Kind::kHidden});
        for (const ValueProto& input : attribute.graph->inputs) inner.flows[input.name] = hidden;
        walk(*attribute.graph, inner, depth + 1);
        results.assign(node.outputs.size(), hidden);
      }
      for (size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i) {
        if (!node.outputs[i].empty()) names.flows[node.outputs[i]] = results[i];
      }
    }
  }

  size_t visit(const NodeProto& node, const std::vector<size_t>& inputs) {
    const std::string& op = node.op_type;
    if (op == "Constant" && node.attributes.size() == 1 && node.attributes[0].tensor) {
      return add(*node.attributes[0].tensor, node.outputs.empty() ? node.name : node.outputs[0],
                 true);
    }
    if (inputs.empty() || op == "Shape" || op == "Size") return kAbsent;
    const auto apply = [&](uint32_t places, Verdict verdict) {
      for (size_t i = 0; i < std::min<size_t>(inputs.size(), 32); ++i) {
        if ((places >> i & 1) != 0) judge(inputs[i], verdict);
      }
    };
    for (const RoleUse& use : kRoleUses) {
      if (is_among(op, use.operators)) apply(use.inputs, use.verdict);
    }
    // The standard operator of this name has no weights.
    if (op == "Attention" && !node.domain.empty()) apply(0b110, kOfProduct);
    if (is_among(op, kMatrixProducts) && inputs.size() >= 2) return add({multiply(op, inputs)});
    if (op == "Conv" || op == "ConvTranspose") return add({Kind::kProduct});
    if (op == "Gather" && is_fixed(inputs[0]) && !is_fixed(inputs.back())) {
      judge(inputs[0], kOfProduct);
      return add({Kind::kHidden});
    }
    const bool moves = is_among(op, kMoves);
    const auto operands = std::span(inputs).first(moves && op != "Concat" ? 1 : inputs.size());
    if (!std::ranges::all_of(operands, [&](size_t flow) { return is_fixed(flow); })) {
      return add({combine(op, moves, operands)});
    }
    const size_t result = add({.from = {operands.begin(), operands.end()},
                               .passes_roles = moves || is_among(op, kReparametrizations),
                               .is_looked_up = op == "Gather" || flows_[inputs[0]].is_looked_up,
                               .is_list = flows_[inputs[0]].is_list});
    if (casts_to_integers(node) || is_among(op, kDecisions)) judge(result, kSetting);
    return result;
  }

  Kind multiply(const std::string& op, std::span<const size_t> inputs) {
    const auto factors = inputs.first(op == "Einsum" ? inputs.size() : 2);
    Kind kind = Kind::kScores;
    for (size_t i = 0; i < factors.size(); ++i) {
      if (!is_fixed(factors[i])) continue;
      kind = Kind::kProduct;
      // On the left of a fixed value it is a table of coordinates, and a list there is frequencies.
      const bool is_table = i == 0 && (is_fixed(factors[1]) || flows_[factors[0]].is_list);
      judge(factors[i], is_table ? kBesideData : kOfProduct);
    }
    return kind;
  }

  // For a node with an operand that is not fixed.
  Kind combine(const std::string& op, bool moves, std::span<const size_t> operands) {
    std::vector<Kind> kinds;
    for (const size_t flow : operands) {
      if (!is_fixed(flow)) kinds.push_back(flows_[flow].kind);
    }
    const Kind kind = kinds[0];
    const bool has_scores = std::ranges::count(kinds, Kind::kScores) != 0;
    const bool adds = op == "Add" || op == "Sum";
    const bool is_arithmetic = adds || is_among(op, "Concat Div Mul Sub Where");
    if (!is_arithmetic) return moves ? kind : Kind::kHidden;
    for (const size_t flow : operands) {
      if (!is_fixed(flow)) continue;
      judge(flow, kBesideData);
      const bool is_mask = has_scores && op != "Mul" && !flows_[flow].is_looked_up;
      if (kind == Kind::kRaw || is_mask) continue;
      if (adds || op == "Concat") judge(flow, kAddend);
      if (op == "Mul") judge(flow, kind == Kind::kNormalized ? kAddend : kFactor);
      if (adds && kind == Kind::kProduct) judge(flow, kOfLayer);
    }
    if (has_scores) return Kind::kScores;
    const bool is_raw = std::ranges::count(kinds, Kind::kRaw) == std::ssize(kinds);
    if (is_raw && (kinds.size() == 1 || moves)) return Kind::kRaw;
    return op == "Div" && kinds.size() == 2 ? Kind::kNormalized : Kind::kHidden;
  }

  // Where the products' weights are initializers, a Constant node is a literal of the author's.
  bool is_parameter(const Stored& stored, bool nodes_are_literals) const {
    const Flow& flow = flows_[stored.flow];
    const Constant& constant = *stored.tensor->constant;
    if (constant.shape().empty()) return false;
    if ((flow.verdicts & kOfProduct) != 0) return true;
    if (stored.in_node && nodes_are_literals) return false;
    if ((flow.verdicts & kOfLayer) != 0) return true;
    return constant.count() > 1 && (flow.verdicts & (flow.is_list ? kAddend | kFactor : kAddend));
  }

  Roles list() const {
    using enum NamedWeight::Role;
    const bool nodes_are_literals = std::ranges::any_of(stored_, [&](const Stored& stored) {
      return !stored.in_node && (flows_[stored.flow].verdicts & kOfProduct) != 0;
    });
    Roles roles;
    std::vector<NamedWeight>& weights = roles.weights;
    std::vector<size_t> beside_data;
    std::unordered_map<std::string, int> taken;
    for (const Stored& stored : stored_) {
      const ConstantPtr& constant = stored.tensor->constant;
      const uint8_t verdicts = flows_[stored.flow].verdicts;
      NamedWeight::Role role = is_parameter(stored, nodes_are_literals) ? kParameter : kConstant;
      if ((verdicts & kRunning) != 0) role = kStatistic;
      const bool is_setting =
          (verdicts & kSetting) != 0 && (role == kConstant || constant->count() <= kMostRead);
      const bool is_literal = stored.in_node && role == kConstant;
      if (is_float(constant->dtype()) && (is_setting || is_literal)) continue;
      // Two branches, or two functions, may each have a tensor of one name.
      std::string label(stored.name);
      while (const int earlier = taken[label]++) label += str('_', earlier + 1);
      roles.labels[constant.get()] = label;
      if (!is_float(constant->dtype())) continue;
      if (role == kConstant && (verdicts & kBesideData) != 0) beside_data.push_back(weights.size());
      weights.push_back({std::move(label), constant, role});
    }
    // In a model without layers, such as x * w + b, the plain operands are what there is to learn.
    if (std::ranges::count(weights, kParameter, &NamedWeight::role) == 0) {
      for (const size_t index : beside_data) {
        if (!weights[index].constant->shape().empty()) weights[index].role = kParameter;
      }
    }
    return roles;
  }

  static constexpr int64_t kMostRead = Builder::kMaxTracked;

  const ModelProto& model_;
  std::vector<Flow> flows_{Flow()};  // kAbsent comes first.
  std::vector<Stored> stored_;
  std::unordered_map<const TensorProto*, size_t> flow_of_;
  Tally nodes_{LimitKind::kNodes};
};

}  // namespace

Roles find_roles(const ModelProto& model) { return RoleFinder(model).run(); }

}  // namespace twite::onnx
