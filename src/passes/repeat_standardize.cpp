// Computes a Standardize again for the backward pass, instead of keeping its result until then. Its
// gradient keeps its input anyway, so this halves what a convolution with batch norm holds. It
// costs little time, since the result is then in cache, and so is the input for that gradient.
#include <map>

#include "passes/rules.h"

namespace twite::rules {
namespace {

class Repeating {
 public:
  Value operator()(Rewriter& rewriter, const Node& node, Operands operands) {
    const Graph& graph = rewriter.source();
    if (last_read_.empty()) survey(graph);
    const int now = graph[node.outputs[0]].producer;
    std::vector<Value> taken(operands.begin(), operands.end());
    for (size_t i = 0; i < taken.size() && node.as<op::Reshape>() == nullptr; ++i) {
      const ValueId id = home_of(graph, node.inputs[i]);
      const Node* maker = graph.producer(id);
      if (maker == nullptr || maker->as<op::Standardize>() == nullptr) continue;
      Copy& copy =
          copies_.try_emplace(id, Copy{rewriter.mapped(id), graph[id].producer}).first->second;
      const bool input_is_kept = last_read_[home_of(graph, maker->inputs[0])] >= now;
      if (now - copy.read > kLongWait && input_is_kept && last_read_[id] != kForGood) {
        copy.value = again(rewriter, *maker);
      }
      copy.read = now;
      if (copy.value != rewriter.mapped(id)) taken[i] = make::reshape(copy.value, taken[i].shape());
    }
    if (std::equal(taken.begin(), taken.end(), operands.begin())) return {};
    rewriter.builder().set_origin(node.origin);
    return rewriter.builder().add(node.op, taken);
  }

 private:
  // In nodes. It is more than a residual connection spans, with its batch norms' running values.
  static constexpr int kLongWait = 48;
  static constexpr int kForGood = std::numeric_limits<int>::max();

  // The latest one of a Standardize's results, and the last node so far that made or read it.
  struct Copy {
    Value value;
    int read = 0;
  };

  // Whose memory it is. Other passes leave no reshape of a reshape.
  static ValueId home_of(const Graph& graph, ValueId id) {
    const Node* maker = graph.producer(id);
    return maker != nullptr && maker->as<op::Reshape>() != nullptr ? maker->inputs[0] : id;
  }

  static Value again(Rewriter& rewriter, const Node& maker) {
    std::vector<Value> operands;
    operands.reserve(maker.inputs.size());
    for (const ValueId id : maker.inputs) operands.push_back(rewriter.mapped(id));
    rewriter.builder().set_origin(maker.origin);
    return rewriter.builder().add(maker.op, operands);
  }

  void survey(const Graph& graph) {
    last_read_.resize(graph.values.size());
    for (int i = 0; i < std::ssize(graph.nodes); ++i) {
      for (const ValueId id : graph.nodes[i].inputs) last_read_[home_of(graph, id)] = i;
    }
    for (const Port& port : graph.outputs) last_read_[home_of(graph, port.value)] = kForGood;
  }

  std::vector<int> last_read_;  // For each value of the source, a node.
  std::map<ValueId, Copy> copies_;
};

}  // namespace

Rule repeat_standardize() { return Repeating(); }

}  // namespace twite::rules
