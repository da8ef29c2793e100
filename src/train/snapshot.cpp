#include "train/snapshot.h"

#include <cmath>

#include "base/error.h"
#include "train/layers.h"
#include "train/lifting.h"

namespace twite::train {
namespace {

class SnapshotFile final : public ModelFile {
 public:
  SnapshotFile(std::shared_ptr<const ModelFile> base, std::map<std::string, ConstantPtr> weights)
      : base_(std::move(base)), weights_(std::move(weights)) {
    // A snapshot of a snapshot does not keep the first one alive.
    if (base_->is_snapshot()) {
      const auto* earlier = static_cast<const SnapshotFile*>(base_.get());
      weights_.insert(earlier->weights_.begin(), earlier->weights_.end());
      base_ = std::shared_ptr(earlier->base_);
    }
    description_ = base_->description();
    const auto update = [&](const std::string& name, ConstantPtr& constant) {
      if (const auto found = weights_.find(name); found != weights_.end()) constant = found->second;
    };
    for (NamedWeight& weight : description_.weights) update(weight.name, weight.constant);
    for (OwnState& state : description_.states) update(state.name, state.initial);
    std::erase_if(description_.states, [&](const OwnState& state) { return is_statistic(state); });
  }

  const Description& description() const override { return description_; }
  bool is_snapshot() const override { return true; }

  Graph import(const ImportOptions& options) const override {
    const std::vector<OwnState>& states = base_->description().states;
    ImportOptions inner = options;
    if (!inner.facts.empty()) {
      inner.facts.resize(inner.facts.size() - description_.states.size());
      inner.facts.resize(inner.facts.size() + states.size());
    }
    Graph graph = base_->import(inner);
    // Frozen statistics are constants, which fold, and no longer a state.
    const auto first_input = std::ssize(graph.inputs) - std::ssize(states);
    for (auto i = std::ssize(states) - 1; i >= 0; --i) {
      const OwnState& state = states[i];
      if (!is_statistic(state)) continue;
      ValueInfo& value = graph.values[graph.inputs[first_input + i].value];
      value.name = state.name;
      value.constant = state.initial;
      graph.inputs.erase(graph.inputs.begin() + first_input + i);
      graph.outputs.erase(graph.outputs.begin() + std::ssize(description_.outputs) + i);
    }
    replace_constants(graph, weights_);
    freeze_layers(graph);
    remove_dead_code(graph);
    return graph;
  }

 private:
  bool is_statistic(const OwnState& state) const {
    const auto weight = std::ranges::find(description_.weights, state.name, &NamedWeight::name);
    return weight != description_.weights.end() && weight->role == NamedWeight::Role::kStatistic;
  }

  std::shared_ptr<const ModelFile> base_;
  std::map<std::string, ConstantPtr> weights_;
  Description description_;
};

// A float16 ends at 65504.
void check_range(const Slot& slot, const Tensor& copy) {
  if (slot.kind == Slot::Kind::kBuffer || dtype_bits(copy.dtype()) >= 32) return;
  for (int64_t i = 0; i < copy.count(); ++i) {
    if (std::isfinite(load_float(copy.dtype(), copy.data(), i))) continue;
    fail(Code::kNotFinite, "the weight ", quote(slot.name), " has outgrown the model's type, ",
         copy.dtype(), "; lower the learning rate, or export the model in float32");
  }
}

}  // namespace

ModelSource make_snapshot(const Subject& subject, const std::byte* block) {
  std::map<std::string, ConstantPtr> weights;
  for (const Slot& slot : subject.slots) {
    Tensor copy(slot.initial->dtype(), slot.shape());
    convert(slot.dtype, block + slot.offset, copy.dtype(), copy.data(), copy.count());
    check_range(slot, copy);
    weights.emplace(slot.name, constant_from(std::move(copy)));
  }
  ModelSource snapshot = subject.source;
  snapshot.file = std::make_shared<SnapshotFile>(subject.source.file, std::move(weights));
  return snapshot;
}

}  // namespace twite::train
