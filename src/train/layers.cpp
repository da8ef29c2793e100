#include "train/layers.h"

#include "base/draws.h"
#include "base/error.h"
#include "train/lifting.h"

namespace twite::train {
namespace {

enum NormOperand : uint8_t { kX, kScale, kBias, kMean, kVariance };

bool keeps_statistics(const Graph& graph, const Node& node) {
  return !graph[node.inputs[kMean]].constant || !graph[node.inputs[kMean]].name.empty();
}

bool uses_the_batch(const Graph& graph, const Node& node, const Subject& subject) {
  const bool exported = node.as<op::BatchNorm>()->from_batch;
  if (subject.batch_norm == LayerMode::kAuto || !keeps_statistics(graph, node)) return exported;
  if (subject.batch_norm == LayerMode::kFrozen) return false;
  // A layer is frozen if it has weights, and none of them is trained.
  bool frozen = false;
  for (const NormOperand operand : {kScale, kBias}) {
    const ValueInfo& value = graph[node.inputs[operand]];
    const Slot* slot = subject.find(name_of(graph, node.inputs[operand]));
    if (slot != nullptr && slot->kind == Slot::Kind::kTrained) return true;
    frozen = frozen || (value.constant && !value.name.empty());
  }
  return !frozen;
}

class LayerModes {
 public:
  LayerModes(const Subject& subject, size_t key, Statistics& statistics)
      : subject_(&subject), key_(key), statistics_(&statistics) {}

  Value operator()(Rewriter& rewriter, const Node& node, Operands operands) {
    if (const auto* dropout = node.as<op::Dropout>()) return drop(rewriter, *dropout, operands);
    const auto* norm = node.as<op::BatchNorm>();
    if (norm == nullptr) return {};
    const Graph& graph = rewriter.source();
    const bool from_batch = uses_the_batch(graph, node, *subject_);
    if (rewriter.builder().depth() > 0 && from_batch && keeps_statistics(graph, node)) {
      fail_in_region("batch norm");
    }
    if (from_batch) return standardize(graph, node, operands);
    // A file that was exported in training mode has its own way to the next statistics.
    for (const NormOperand operand : {kMean, kVariance}) {
      statistics_->try_emplace(name_of(graph, node.inputs[operand]));
    }
    op::BatchNorm frozen = *norm;
    frozen.from_batch = false;
    return rewriter.builder().add(frozen, operands);
  }

 private:
  [[noreturn]] static void fail_in_region(const char* layer) {
    fail(Code::kUnsupported, layer, " cannot be put in training mode inside a branch or a loop; ",
         "set its mode to frozen");
  }

  Value drop(Rewriter& rewriter, const op::Dropout& op, Operands operands) {
    if (subject_->dropout == LayerMode::kFrozen) return operands[0];
    if (subject_->dropout == LayerMode::kAuto || operands.size() > 1 || op.share == 0) return {};
    Builder& builder = rewriter.builder();
    if (builder.depth() > 0) fail_in_region("dropout");
    const std::array<int64_t, 2> own{static_cast<int64_t>(keys_.bits()), 0};
    const Value key = rewriter.mapped(rewriter.source().inputs[key_].value) +
                      make::constant(builder, Tensor::from_ints(DType::kI64, {2}, own));
    return builder.add(op, {operands[0], key});
  }

  // An exporter may merge weights that happen to be equal, as those of new layers are.
  void claim_statistic(const std::string& name, const std::string& scale, NormOperand which) {
    const Slot* slot = subject_->find(name);
    const std::pair owner{scale, which};
    const bool own = owners_.try_emplace(name, owner).first->second == owner;
    if (own && slot != nullptr && slot->kind != Slot::Kind::kTrained) return;
    fail(Code::kUnsupported, "batch norm cannot be in training mode, since its running statistics ",
         name.empty() ? "are computed" : str("share ", quote(name), " with something else"),
         "; set its mode to frozen");
  }

  Value standardize(const Graph& graph, const Node& node, Operands operands) {
    const op::BatchNorm& op = *node.as<op::BatchNorm>();
    Builder& builder = operands[kX].builder();
    const DType dtype = operands[kX].dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
    const auto operand = [&](NormOperand which) { return make::cast(operands[which], dtype); };
    const Value x = make::move_axis(operand(kX), op.axis, -1);
    const Shape shape = x.shape();
    const Size count = product(std::span(shape).first(shape.size() - 1));
    builder.require_at_most(2, count,
                            "batch norm in training mode needs more than one value for each "
                            "channel: use larger batches, or set its mode to frozen");
    const Value moments = builder.add(op::Moments{}, {x});
    const Value y =
        builder.add(op::Standardize{op.epsilon}, {x, moments, operand(kScale), operand(kBias)});

    for (const NormOperand which : {kMean, kVariance}) {
      const std::string& name = name_of(graph, node.inputs[which]);
      if (!keeps_statistics(graph, node)) continue;
      claim_statistic(name, name_of(graph, node.inputs[kScale]), which);
      Value share = make::scalar(builder, dtype, op.momentum);
      if (which == kVariance) {  // The running variance is the unbiased one.
        const Value values = make::cast(make::size(builder, count), dtype);
        share = share * values / (values - 1);
      }
      const Value now = make::reshape(make::slice(moments, 0, which - kMean, 1), {shape.back()});
      Value& next = (*statistics_)[name];  // It is set already if the layer is used twice.
      next = (next ? next : operand(which)) * (1.0 - op.momentum) + now * share;
    }
    return make::cast(make::move_axis(y, -1, op.axis), operands[kX].dtype());
  }

  const Subject* subject_;
  size_t key_;
  Statistics* statistics_;
  Draws keys_;
  std::map<std::string, std::pair<std::string, NormOperand>> owners_;  // By statistic.
};

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): regions nest no deeper than Builder::kMaxRegionDepth.
void freeze_layers(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.as<op::Dropout>() != nullptr) node.inputs.resize(1);
    auto* norm = std::get_if<op::BatchNorm>(&node.op);
    if (norm != nullptr && keeps_statistics(graph, node)) norm->from_batch = false;
    for (std::shared_ptr<const Graph>* region : regions_of(node.op)) {
      auto copy = std::make_shared<Graph>(**region);
      freeze_layers(*copy);
      *region = std::move(copy);
    }
  }
}

std::set<std::string> statistics_in_training(const Graph& graph, const Subject& subject) {
  std::set<std::string> names;
  for (const Node& node : graph.nodes) {
    if (node.as<op::BatchNorm>() == nullptr || !uses_the_batch(graph, node, subject)) continue;
    for (const NormOperand operand : {kMean, kVariance}) {
      const std::string& name = name_of(graph, node.inputs[operand]);
      if (subject.find(name) == nullptr) names.insert(name);
    }
  }
  return names;
}

Rule set_layer_modes(const Subject& subject, size_t key, Statistics& statistics) {
  return LayerModes(subject, key, statistics);
}

}  // namespace twite::train
