// Products read bytes, and convolutions give them. So does what lies between two of those, if it is
// a sum, a pooling or the like. An elementwise function of one tensor, such as x * sigmoid(x), is
// not rounded inside. A matmul gives bytes only to another product, since a transformer's residual
// stream has outliers that 8 bits cannot hold.
#include "quantize/activations.h"

#include <algorithm>

#include "passes/rewriter.h"

namespace twite::quantize {
namespace {

enum class Part : uint8_t {
  kFloat,
  kMoves,  // Its result has its operand's site.
  kProduct,
  kFunction,  // Elementwise, of one tensor.
  kComputes,
  kPicks,  // Its result has its operands' grid.
};

// Only `root` and `alone` are set for a value that is not its own root.
struct Flow {
  ValueId root = kNoValue;      // Where its site would be.
  bool alone = true;            // Nothing else reads the values between the root and this one.
  ValueId argument = kNoValue;  // What it is an elementwise function of, or else itself.
  ValueId sharer = kNoValue;    // Leads to the one that stands for all with its grid.
  Unary clamp;
  Unary limits;             // Its own clamp, or the one of all that it is picked from.
  bool after_conv = false;  // It comes of convolutions, by nodes that can work on bytes.
  bool feeds_conv = false;
  bool feeds_floats = false;  // Something other than a product reads it.
  bool wanted = false;        // Bytes are read of it, or of a function of it.
  bool read = false;
  bool rounded = false;
};

Part part_for_bytes(const Graph& graph, const Node& node) {
  if (const auto* binary = node.as<op::Binary>()) {
    const bool common = binary->fn == BinaryFn::kAdd || binary->fn == BinaryFn::kMul;
    return common ? Part::kComputes : Part::kFloat;
  }
  if (const auto* pool = node.as<op::Pool>()) {
    return pool->kind == op::Pool::Kind::kMax ? Part::kPicks : Part::kComputes;
  }
  if (const auto* resize = node.as<op::Resize>()) {
    return resize->filter == op::Resize::Filter::kNearest ? Part::kPicks : Part::kComputes;
  }
  if (const auto* reduce = node.as<op::Reduce>()) {
    const bool pools = reduce->reduction == Reduction::kMean && reduce->axes.size() > 1;
    return pools ? Part::kComputes : Part::kFloat;
  }
  if (node.as<op::Pad>() != nullptr) {
    const bool zeros = node.inputs.size() == 1 || scalar_of(graph, node.inputs[1]) == 0.0F;
    return zeros ? Part::kPicks : Part::kFloat;
  }
  const auto is_constant = [&](ValueId id) { return graph[id].constant != nullptr; };
  return is_any_of<op::Concat, op::Slice>(node.op) && std::ranges::none_of(node.inputs, is_constant)
             ? Part::kPicks
             : Part::kFloat;
}

class Planner {
 public:
  Planner(const Graph& graph, const Layers& layers)
      : graph_(graph), uses_(count_uses(graph)), flows_(graph.values.size()) {
    for (ValueId id = 0; id < std::ssize(flows_); ++id) {
      flows_[id].root = flows_[id].argument = flows_[id].sharer = id;
    }
    for (const Node& node : graph.nodes) parts_.push_back(classify(node, layers));
    for (const Port& output : graph.outputs) flow(output.value).feeds_floats = true;
    for (size_t i = 0; i < parts_.size(); ++i) note_readers(graph.nodes[i], parts_[i]);
    for (size_t i = 0; i < parts_.size(); ++i) follow_convolutions(graph.nodes[i], parts_[i]);
  }

  void fill(Activations& plan) {
    plan.reads_bytes.resize(parts_.size());
    std::vector<bool> is_factor(flows_.size());
    for (size_t i = parts_.size(); i-- > 0;) {
      const Node& node = graph_.nodes[i];
      plan.reads_bytes[i] = settle(node, parts_[i]);
      if (parts_[i] == Part::kProduct && epilogue_of(node.op)->bias)
        is_factor[node.inputs[0]] = true;
    }
    std::vector<size_t> grid_of_sharer(flows_.size(), Activations::kNoSite);
    plan.site_of.assign(flows_.size(), Activations::kNoSite);
    for (ValueId id = 0; id < std::ssize(flows_); ++id) {
      if (is_factor[id]) plan.factors.push_back(id);
      const Flow& own = flows_[id];
      if (!own.read && !own.rounded) continue;
      size_t& grid = grid_of_sharer[last_sharer(id)];
      if (grid == Activations::kNoSite) grid = plan.grids++;
      plan.site_of[id] = plan.sites.size();
      plan.sites.push_back({id, own.clamp, grid, own.rounded, own.wanted});
    }
    for (size_t id = 0; id < flows_.size(); ++id) plan.site_of[id] = plan.site_of[flows_[id].root];
  }

 private:
  Flow& flow(ValueId id) { return flows_[flows_[id].root]; }

  ValueId last_sharer(ValueId id) {
    while (flows_[id].sharer != id) id = flows_[id].sharer = flows_[flows_[id].sharer].sharer;
    return id;
  }

  // The roots of the operands that are, or could be, bytes.
  std::vector<ValueId> tensors_of(const Node& node, Part part) const {
    std::vector<ValueId> roots;
    for (const ValueId id : node.inputs) {
      if (part == Part::kProduct) return {flows_[id].root};
      if (!graph_[id].constant) roots.push_back(flows_[id].root);
    }
    return roots;
  }

  // Whether the node's result can share its operand's site, which it then does.
  bool joins_site(const Node& node) {
    const auto* map = node.as<op::Map>();
    const bool clamps = map != nullptr && map->unary.fn == UnaryFn::kClamp &&
                        map->unary.alpha <= 0 && map->unary.beta >= 0;
    if (!clamps && !is_any_of<op::Reshape, op::Transpose>(node.op)) return false;
    const ValueId x = node.inputs[0];
    const bool alone = flows_[x].alone && uses_[x] == 1;
    if (clamps) {
      if (!alone || !flow(x).clamp.is_identity()) return false;
      flow(x).clamp = flow(x).limits = map->unary;
    }
    flows_[node.outputs[0]].root = flows_[x].root;
    flows_[node.outputs[0]].alone = alone;
    return true;
  }

  Part classify(const Node& node, const Layers& layers) {
    if (node.outputs.size() != 1 || graph_.type(node.outputs[0]).dtype != DType::kF32) {
      return Part::kFloat;
    }
    if (const auto layer = layers.find(graph_, node, false)) {
      return layer->method == Method::kStatic ? Part::kProduct : Part::kFloat;
    }
    if (joins_site(node)) return Part::kMoves;
    const std::vector<ValueId> tensors = tensors_of(node, Part::kFloat);
    if (tensors.empty() || layers.excludes(node)) return Part::kFloat;
    const ValueId argument = flows_[tensors[0]].argument;
    if (is_any_of<op::Map, op::Binary>(node.op) && flows_[tensors.back()].argument == argument) {
      flows_[node.outputs[0]].argument = argument;
      return Part::kFunction;
    }
    return part_for_bytes(graph_, node);
  }

  void note_readers(const Node& node, Part part) {
    if (part == Part::kMoves) return;
    for (const ValueId root : tensors_of(node, part)) {
      flows_[root].feeds_floats |= part != Part::kProduct;
      flows_[root].feeds_conv |= part == Part::kProduct && node.as<op::MatMul>() == nullptr;
    }
  }

  void follow_convolutions(const Node& node, Part part) {
    if (part == Part::kFloat || part == Part::kMoves) return;
    bool any = false;
    bool all = true;
    bool inherits = part == Part::kPicks;
    const Unary& limits = flow(node.inputs[0]).limits;
    for (const ValueId root : tensors_of(node, part)) {
      inherits &= flows_[root].limits == limits;
      any |= flows_[root].after_conv;
      all &= flows_[root].after_conv || flows_[root].feeds_conv;
    }
    Flow& result = flows_[node.outputs[0]];
    if (inherits && result.clamp.is_identity()) result.limits = limits;
    result.after_conv = part == Part::kProduct ? node.as<op::MatMul>() == nullptr : any && all;
  }

  // A clamp that is not the end of its grid stays a node, and keeps runtimes from fusing. So one
  // that follows the picking moves ahead of it, and only equal limits share a grid.
  void share_grid(const Node& node) {
    const Flow& result = flows_[node.outputs[0]];
    for (const ValueId id : node.inputs) {
      if (graph_[id].constant) continue;
      Flow& operand = flow(id);
      if (flows_[id].alone && uses_[id] == 1 && operand.limits.is_identity()) {
        operand.clamp = operand.limits = result.clamp;
      }
      if (operand.limits != result.limits) continue;
      flows_[last_sharer(flows_[id].root)].sharer = last_sharer(node.outputs[0]);
    }
  }

  // Decides on a node after all its readers. Gives whether it reads bytes.
  bool settle(const Node& node, Part part) {
    if (part == Part::kFloat || part == Part::kMoves) return false;
    Flow& result = flows_[node.outputs[0]];
    if (part == Part::kProduct) {
      result.rounded = result.after_conv || !result.feeds_floats;
    } else if (!result.after_conv || !result.wanted) {
      return false;
    } else {
      result.rounded = result.read || part != Part::kFunction;
    }
    for (const ValueId root : tensors_of(node, part)) {
      flows_[root].wanted = true;
      if (part != Part::kFunction) flows_[root].read = true;
    }
    if (part == Part::kPicks) share_grid(node);
    return part != Part::kFunction;
  }

  const Graph& graph_;
  std::vector<int> uses_;
  std::vector<Flow> flows_;  // By value.
  std::vector<Part> parts_;  // By node.
};

}  // namespace

Activations::Activations(const Graph& graph, const Layers& layers) {
  Planner(graph, layers).fill(*this);
}

}  // namespace twite::quantize
