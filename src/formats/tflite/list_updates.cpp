#include "formats/tflite/list_updates.h"

#include <algorithm>

namespace twite::tflite {
namespace {

// Tensors are indices here, and kNoTensor is no match.
class ListUpdates {
 public:
  explicit ListUpdates(Subgraph& graph) : graph_(graph), uses_(graph.tensors.size()) {
    for (NodeInfo& node : graph.nodes) {
      for (const int64_t input : node.inputs) {
        if (input != kNoTensor) ++use(input).readers;
      }
      for (const int64_t output : node.outputs) {
        use(output).writer = &node;
        ++use(output).writers;
      }
    }
    for (const int64_t input : graph.inputs) ++use(input).writers;
    for (const int64_t output : graph.outputs) ++use(output).readers;
  }

  void mark(NodeInfo& joining) {
    if (!is_plain(joining, "CONCATENATION", 3)) return;
    NodeInfo* before = writer(joining.inputs[0], "SLICE", 3);
    NodeInfo* after = writer(joining.inputs[2], "SLICE", 3);
    if (before == nullptr || after == nullptr || before->inputs[0] != after->inputs[0] ||
        use(joining.inputs[0]).readers != 1 || use(joining.inputs[2]).readers != 1) {
      return;
    }
    const int64_t list = before->inputs[0];
    const int64_t item = joining.inputs[1];
    const int64_t index = leading(before->inputs[2], -1);
    const NodeInfo* next = writer(leading(after->inputs[1], 0), "ADD", 2);
    const Dims& shape = graph_[item].signature;
    if (next == nullptr || next->inputs[0] != index || !is_all(next->inputs[1], 1) ||
        !is_all(before->inputs[1], 0) || !is_all(after->inputs[2], -1) || shape.empty() ||
        shape[0] != 1 || graph_[list].coding || graph_[list].kind != TensorInfo::Kind::kPlain) {
      return;
    }
    before->idiom = after->idiom = NodeInfo::Idiom::kPartOfAnother;
    joining.idiom = NodeInfo::Idiom::kListUpdate;
    joining.inputs = {list, item, index};
  }

 private:
  struct Use {
    NodeInfo* writer = nullptr;
    int64_t writers = 0;
    int64_t readers = 0;
  };

  Use& use(int64_t tensor) { return uses_[static_cast<size_t>(tensor)]; }

  // With no fused activation, and along axis 0 if it joins.
  static bool is_plain(const NodeInfo& node, std::string_view kind, size_t inputs) {
    if (node.is_custom || node.kind != kind || node.idiom != NodeInfo::Idiom::kNone ||
        node.inputs.size() != inputs || std::ranges::count(node.inputs, kNoTensor) > 0) {
      return false;
    }
    if (kind == "ADD") return node.options.scalar<int8_t>(0) == 0;
    return kind != "CONCATENATION" ||
           (node.options.scalar<int32_t>(0) == 0 && node.options.scalar<int8_t>(1) == 0);
  }

  NodeInfo* writer(int64_t tensor, std::string_view kind, size_t inputs) {
    if (tensor == kNoTensor || use(tensor).writers != 1) return nullptr;
    NodeInfo* node = use(tensor).writer;
    return node != nullptr && is_plain(*node, kind, inputs) ? node : nullptr;
  }

  bool is_all(int64_t tensor, int64_t number) const {
    const ConstantPtr& constant = graph_[tensor].constant;
    return constant && is_integer(constant->dtype()) && constant->count() <= kMaxRank &&
           std::ranges::count(constant->load().to_ints(), number) == constant->count();
  }

  // The scalar i of a vector [i, rest, rest...].
  int64_t leading(int64_t vector, int64_t rest) {
    const NodeInfo* joining = writer(vector, "CONCATENATION", 2);
    if (joining != nullptr && !is_all(joining->inputs[1], rest)) return kNoTensor;
    for (const char* kind : {"RESHAPE", "EXPAND_DIMS"}) {
      const NodeInfo* lifting = writer(joining != nullptr ? joining->inputs[0] : vector, kind, 2);
      if (lifting != nullptr) return lifting->inputs[0];
    }
    return kNoTensor;
  }

  Subgraph& graph_;
  std::vector<Use> uses_;
};

}  // namespace

void find_list_updates(ModelInfo& model) {
  for (Subgraph& graph : model.subgraphs) {
    ListUpdates updates(graph);
    for (NodeInfo& node : graph.nodes) updates.mark(node);
  }
}

}  // namespace twite::tflite
