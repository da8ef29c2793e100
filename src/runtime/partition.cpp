#include "runtime/partition.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/error.h"
#include "base/name_lists.h"
#include "graph/pruning.h"

namespace twite {
namespace {

// Costs are in multiply-adds of a phone's CPU, which does some 20 of them in a nanosecond.
constexpr double kElementCost = 8;    // For a node to read or to write one.
constexpr double kByteCost = 8;       // To copy one to or from a device.
constexpr double kLaunchCost = 4e6;   // To hand a device work, and to wake when it is done.
constexpr int64_t kTypicalSize = 64;  // For one that is not known yet.

constexpr const char* kControlFlow = "control flow, with all that is inside it, runs on the cpu";

bool computes(const Node& node) {
  return node.as<op::Reshape>() == nullptr && node.as<op::Measure>() == nullptr;
}

// Why the CPU must compute a node for which the accelerator gave `refusal`. Empty if it need not.
std::string reason_to_leave(const Node& node, const std::string& refusal) {
  if (!computes(node)) return {};
  return binds_symbols(node) ? kControlFlow : refusal;
}

class Costs {
 public:
  explicit Costs(const Graph& graph) : graph_(graph) {
    for (const Symbol& symbol : graph.symbols) {
      symbols_.push_back(std::max(symbol.bounds.low, std::min(kTypicalSize, symbol.bounds.high)));
    }
  }

  double copy(ValueId id) const {
    return kByteCost * elements(id) * dtype_bits(graph_.type(id).dtype) / 8;
  }

  double work(const Node& node) const {
    if (!computes(node)) return 0;
    double results = 0;
    for (const ValueId id : node.outputs) results += elements(id);
    // A Gather or a Slice reads no more than it gives.
    const bool picks = node.as<op::Gather>() != nullptr || node.as<op::Slice>() != nullptr;
    const double read = picks || node.inputs.empty() ? results : elements(node.inputs[0]);
    return kElementCost * (read + results) + results * depth(node);
  }

 private:
  double size(const Size& size) const {
    try {
      return static_cast<double>(std::max<int64_t>(size.evaluate(symbols_), 1));
    } catch (const Failure&) {
      return kTypicalSize;
    }
  }

  double elements(ValueId id) const {
    double count = 1;
    for (const Size& each : graph_.type(id).shape) count *= size(each);
    return count;
  }

  // The multiply-adds for each result, roughly.
  double depth(const Node& node) const {
    const auto is = [&]<class Kind>(std::type_identity<Kind> /*kind*/) {
      const auto* quantized = node.as<op::Quantized>();
      return quantized != nullptr ? std::holds_alternative<Kind>(quantized->inner)
                                  : node.as<Kind>() != nullptr;
    };
    const auto columns = [&](ValueId id) { return size(graph_.type(id).shape.back()); };
    if (is(std::type_identity<op::MatMul>())) return columns(node.inputs[0]);
    if (is(std::type_identity<op::Conv>()) || is(std::type_identity<op::ConvTranspose>())) {
      return elements(node.inputs[1]) / columns(node.outputs[0]);
    }
    if (const auto* attention = node.as<op::Attention>()) {
      return 2 * size(graph_.type(node.inputs[1]).shape[attention->order(op::Attention::kKey)[2]]);
    }
    return 0;
  }

  const Graph& graph_;
  std::vector<int64_t> symbols_;
};

class Partitioner {
 public:
  Partitioner(Graph& graph, std::vector<std::string> refusals)
      : graph_(graph), reasons_(std::move(refusals)), levels_(graph.nodes.size()) {}

  Partition run() && {
    bool whole = true;
    for (size_t i = 0; i < levels_.size(); ++i) {
      const Node& node = graph_.nodes[i];
      if (binds_symbols(node)) reasons_[i] = kControlFlow;
      whole = whole && reason_to_leave(node, reasons_[i]).empty();
    }
    assign_levels();
    if (!whole) {
      drop_islands();
      assign_levels();  // What lay on either side of an island may now be one part.
    }
    return arrange();
  }

 private:
  bool offloaded(size_t node) const { return reasons_[node].empty(); }

  // Even levels are the CPU's and odd ones the device's, and each node takes the earliest that it
  // can. None passes a node that binds symbols, on which it may depend without reading a result.
  void assign_levels() {
    size_t floor = 0;
    size_t highest = 0;
    for (size_t i = 0; i < levels_.size(); ++i) {
      const Node& node = graph_.nodes[i];
      size_t level = binds_symbols(node) ? highest : floor;
      for (const ValueId id : node.inputs) {
        if (graph_[id].producer >= 0) level = std::max(level, levels_[producer(id)]);
      }
      if ((level % 2 == 1) != offloaded(i)) ++level;
      levels_[i] = level;
      highest = std::max(highest, level);
      if (binds_symbols(node)) floor = level;
    }
  }

  size_t producer(ValueId id) const { return static_cast<size_t>(graph_[id].producer); }

  bool made_at_level(ValueId id, size_t level) const {
    return graph_[id].producer >= 0 && levels_[producer(id)] == level;
  }

  // For each node, one that stands for all those of its level which it is connected with.
  std::vector<size_t> find_islands() const {
    std::vector<size_t> islands(levels_.size());
    std::iota(islands.begin(), islands.end(), 0);
    const auto root = [&](size_t node) {
      while (islands[node] != node) node = islands[node] = islands[islands[node]];
      return node;
    };
    for (size_t i = 0; i < islands.size(); ++i) {
      for (const ValueId id : graph_.nodes[i].inputs) {
        if (made_at_level(id, levels_[i])) islands[root(i)] = root(producer(id));
      }
    }
    for (size_t i = 0; i < islands.size(); ++i) islands[i] = root(i);
    return islands;
  }

  // An island must pay for its copies, and those that are left of a level for one launch.
  void drop_islands() {
    const Costs costs(graph_);
    const std::vector<size_t> islands = find_islands();
    std::vector<double> gains(islands.size());
    std::vector<bool> leaves(graph_.values.size());
    std::vector<size_t> copied_for(graph_.values.size(), islands.size());
    const auto leave = [&](ValueId id) {
      if (graph_[id].producer < 0 || leaves[id]) return;
      leaves[id] = true;
      gains[islands[producer(id)]] -= costs.copy(id);
    };
    for (size_t i = 0; i < islands.size(); ++i) {
      gains[islands[i]] += costs.work(graph_.nodes[i]);
      for (const ValueId id : graph_.nodes[i].inputs) {
        if (graph_[id].constant || made_at_level(id, levels_[i])) continue;
        leave(id);
        if (std::exchange(copied_for[id], islands[i]) != islands[i]) {
          gains[islands[i]] -= costs.copy(id);
        }
      }
    }
    for (const Port& port : graph_.outputs) leave(port.value);

    std::vector<double> level_gains(*std::ranges::max_element(levels_) + 1);
    for (size_t i = 0; i < islands.size(); ++i) level_gains[levels_[i]] += std::max(gains[i], 0.0);
    for (size_t i = 0; i < islands.size(); ++i) {
      if (offloaded(i) && (gains[islands[i]] <= 0 || level_gains[levels_[i]] < kLaunchCost)) {
        reasons_[i] = "too little work between other fallbacks to pay for the copies";
      }
    }
  }

  Partition arrange() {
    std::vector<std::pair<int64_t, int64_t>> order;
    order.reserve(levels_.size());
    for (size_t i = 0; i < levels_.size(); ++i) {
      order.emplace_back(2 * levels_[i] + (offloaded(i) ? 1 : 0), i);
    }
    std::sort(order.begin(), order.end());

    Partition result;
    std::vector<Node> nodes;
    Partition::Run run;
    bool has_work = false;
    const auto end_run = [&] {
      if (std::exchange(has_work, false)) result.parts.push_back(run);
      run = {nodes.size(), 0};
    };
    for (const auto& entry : order) {
      const auto from = static_cast<size_t>(entry.second);
      const Node& node = nodes.emplace_back(std::move(graph_.nodes[from]));
      for (const ValueId id : node.outputs) {
        graph_.values[id].producer = static_cast<int32_t>(nodes.size() - 1);
      }
      if (offloaded(from)) {
        ++run.count;
        has_work = has_work || computes(node);
      } else {
        end_run();
      }
      result.reasons.push_back(computes(node) ? std::move(reasons_[from]) : "");
    }
    end_run();
    graph_.nodes = std::move(nodes);
    return result;
  }

  Graph& graph_;
  std::vector<std::string> reasons_;  // By node, as are the levels.
  std::vector<size_t> levels_;
};

}  // namespace

Partition partition(Graph& graph, std::vector<std::string> refusals) {
  if (refusals.size() != graph.nodes.size()) fail(Code::kInternal, "a node was not asked about");
  return Partitioner(graph, std::move(refusals)).run();
}

Partition partition_for(const Offload& offload, Graph& graph) {
  std::vector<std::string> refusals = offload.accelerator->refusals(graph);
  std::vector<std::string> left;
  for (size_t i = 0; offload.strict && i < refusals.size(); ++i) {
    const Node& node = graph.nodes[i];
    const std::string reason = reason_to_leave(node, refusals[i]);
    if (!reason.empty()) left.push_back(str("\n  ", describe(node.origin), ": ", reason));
  }
  if (!left.empty()) {
    fail(Code::kUnsupported, "the ", offload.backend, " backend cannot run all of the model; ",
         "turn strict off, and the cpu does the rest", join_some(left, ""));
  }
  return partition(graph, std::move(refusals));
}

Part part_of(const Graph& graph, std::span<const Node> nodes, std::span<const int> uses) {
  Part part{graph, nodes};
  const auto first = static_cast<int32_t>(nodes.data() - graph.nodes.data());
  std::map<ValueId, int> uses_inside;
  for (const Node& node : nodes) {
    for (const ValueId id : node.inputs) {
      const bool earlier = graph[id].producer < first;
      if (uses_inside[id]++ == 0 && earlier && !graph[id].constant) part.inputs.push_back(id);
    }
  }
  for (const Node& node : nodes) {
    for (const ValueId id : node.outputs) {
      if (uses[id] > uses_inside[id]) part.outputs.push_back(id);
    }
  }
  return part;
}

}  // namespace twite
