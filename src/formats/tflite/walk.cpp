#include "formats/tflite/walk.h"

#include <algorithm>

#include "formats/lowering/obstacles.h"
#include "formats/tflite/call.h"

namespace twite::tflite {
namespace {

bool is_complex(const TensorInfo& tensor) { return tensor.kind == TensorInfo::Kind::kComplex; }

// The values of one subgraph's tensors.
class Frame {
 public:
  Frame(Walk& walk, const Subgraph& graph, Builder& builder)
      : walk_(walk),
        graph_(graph),
        builder_(builder),
        values_(graph.tensors.size()),
        lost_(graph.tensors.size()) {}

  Results lower(std::span<const Value> inputs) {
    expect(inputs.size() == graph_.inputs.size(), "its subgraph takes ", graph_.inputs.size(),
           " inputs, but gets ", inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) store(graph_.inputs[i], inputs[i]);

    // The walk goes on past a node that is refused, to find any others that do not depend on it.
    const OriginPtr outer_origin = builder_.origin();
    std::vector<std::string> refusals;
    for (const NodeInfo& node : graph_.nodes) {
      walk_.cancellation.poll();
      if (node.idiom == NodeInfo::Idiom::kPartOfAnother) continue;
      if (!reads_lost(node) && try_node(node, refusals)) continue;
      for (const int64_t output : node.outputs) lost_[static_cast<size_t>(output)] = 1;
    }
    if (!refusals.empty()) fail_with_obstacles(refusals);
    builder_.set_origin(outer_origin);

    Results results;
    for (const int64_t output : graph_.outputs) results.push_back(find(output));
    return results;
  }

 private:
  bool reads_lost(const NodeInfo& node) const {
    return std::ranges::any_of(node.inputs, [&](int64_t input) {
      return input != kNoTensor && lost_[static_cast<size_t>(input)] != 0;
    });
  }

  // Operators have no names, so a node goes by its first output's.
  bool try_node(const NodeInfo& node, std::vector<std::string>& refusals) {
    const auto origin = std::make_shared<Origin>(
        Origin{node.outputs.empty() ? "" : graph_[node.outputs[0]].name, node.kind});
    builder_.set_origin(origin);
    // A refusal inside a region leaves these with values of that region, which is then gone.
    const bool may_open_regions = walk_.depth == 1 && !node.callees.empty();
    std::vector<Value> states = may_open_regions ? walk_.state_values : std::vector<Value>();
    RandomStream* const random = walk_.random;
    try {
      in_context([&] { return describe(origin); }, [&] { lower_node(node); });
      return true;
    } catch (const Failure& failure) {
      if (failure.code() != Code::kUnsupported || walk_.depth > 1) throw;
      if (may_open_regions) walk_.state_values = std::move(states);
      walk_.random = random;
      refusals.emplace_back(failure.what());
      return false;
    }
  }

  void lower_node(const NodeInfo& node) {
    const Operator* row = find_operator(node);
    if (row == nullptr) fail(Code::kUnsupported, "the operator is not implemented");
    const size_t operands = node.inputs.size() + node.outputs.size();
    uint64_t name_bytes = 0;
    for (const int64_t output : node.outputs) name_bytes += graph_[output].name.size();
    walk_.nodes.add(operands / kOperandsLikeANode + name_bytes / (4 * kBytesLikeANode));
    std::vector<Value> inputs;
    for (const int64_t input : node.inputs) inputs.push_back(find(input));
    while (!inputs.empty() && !inputs.back()) inputs.pop_back();
    expect(row->most_inputs == kAnyNumber || std::ssize(inputs) <= row->most_inputs, "it has ",
           inputs.size(), " inputs, but takes ", row->most_inputs);

    const bool by_parts = row->complex == Complex::kByParts && !node.outputs.empty() &&
                          is_complex(graph_[node.outputs[0]]);
    const Results results =
        by_parts ? lower_by_parts(*row, node, inputs) : lower_with(*row, node, std::move(inputs));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const TensorInfo& tensor = graph_[node.outputs[i]];
      expect(i < results.size() && results[i], "it has no result for its output ", i, ", tensor ",
             quote(tensor.name));
      store(node.outputs[i], to_stored(tensor, results[i]));
    }
  }

  Results lower_with(const Operator& row, const NodeInfo& node, std::vector<Value> inputs) {
    return row.lower(Call(walk_, builder_, graph_, node, row, std::move(inputs)));
  }

  Results lower_by_parts(const Operator& row, const NodeInfo& node,
                         const std::vector<Value>& inputs) {
    const auto lower_part = [&](int64_t part) {
      std::vector<Value> parts = inputs;
      for (size_t i = 0; i < parts.size(); ++i) {
        if (!parts[i] || !is_complex(graph_[node.inputs[i]])) continue;
        parts[i] = make::squeeze(make::slice(parts[i], -1, part, 1), {-1});
      }
      return lower_with(row, node, std::move(parts));
    };
    Results results = lower_part(0);
    const Results imaginary = lower_part(1);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = make::concat(
          std::array{make::unsqueeze(results[i], {-1}), make::unsqueeze(imaginary[i], {-1})}, -1);
    }
    return results;
  }

  Value find(int64_t index) {
    if (index == kNoTensor) return {};
    const TensorInfo& tensor = graph_[index];
    Value& value = values_[static_cast<size_t>(index)];
    if (const Value* state = value ? nullptr : state_value(walk_, tensor)) return own(*state);
    if (!value && tensor.constant) value = builder_.add_constant(tensor.constant, tensor.label);
    // An empty constant has no buffer.
    if (!value && tensor.shape.contains(0) && tensor.dtype != DType::kUnknown) {
      value = make::constant(builder_, Tensor(tensor.dtype, tensor.shape));
    }
    expect(static_cast<bool>(value), "nothing gives tensor ", quote(tensor.name), " a value");
    return value;
  }

  void store(int64_t index, Value value) {
    const TensorInfo& tensor = graph_[index];
    expect(tensor.dtype == DType::kUnknown || tensor.dtype == value.dtype(), "tensor ",
           quote(tensor.name), " is declared as ", tensor.dtype, ", but gets ", value.dtype());
    Builder::name_result(value, tensor.name);
    Value* state = state_value(walk_, tensor);
    (state != nullptr ? *state : values_[static_cast<size_t>(index)]) = own(value);
  }

  Value own(Value value) const {
    return &value.builder() == &builder_ ? value : builder_.capture(value);
  }

  Walk& walk_;
  const Subgraph& graph_;
  Builder& builder_;
  std::vector<Value> values_;
  std::vector<uint8_t> lost_;  // Whether a refused node should have given it.
};

}  // namespace

Results Walk::lower(size_t subgraph, Builder& target, std::span<const Value> inputs) {
  require_within(LimitKind::kNesting, static_cast<uint64_t>(depth));
  const Subgraph& graph = model.subgraphs[subgraph];
  nodes.add(1 + graph.nodes.size() + graph.tensors.size() / kOperandsLikeANode);
  ++depth;
  try {
    Results results = Frame(*this, graph, target).lower(inputs);
    --depth;
    return results;
  } catch (...) {
    --depth;
    throw;
  }
}

void Walk::spend(int64_t count) { nodes.add(static_cast<uint64_t>(count)); }

Value* state_value(Walk& walk, const TensorInfo& tensor) {
  for (size_t i = 0; tensor.is_variable && i < walk.states.size(); ++i) {
    if (walk.states[i].tensor == &tensor) return &walk.state_values[i];
  }
  return nullptr;
}

}  // namespace twite::tflite
