#include "train/identity.h"

#include "base/error.h"
#include "train/checkpoint.h"
#include "train/checksum.h"

namespace twite::train {
namespace {

constexpr std::string_view kFrozenPrefix = "twite.frozen.";
constexpr const char* kWeightsKey = "twite.weights";
constexpr std::string_view kOperatorPrefix = "twite.operator.";

template <class... Parts>
[[noreturn]] void fail_other_model(const Parts&... parts) {
  fail(Code::kInvalidCheckpoint, "it is a checkpoint of another model: ", parts...);
}

[[noreturn]] void fail_other_choice(const std::string& name, bool changes_here) {
  fail(Code::kInvalidCheckpoint, "it was made with other trainable weights or modes: ", quote(name),
       changes_here ? " was frozen, and now changes" : " changed, and is now frozen",
       "; restore it with its own options, and then make a trainer of a snapshot");
}

}  // namespace

const std::map<std::string, std::string>& Identity::frozen() const {
  if (frozen_) return *frozen_;
  std::map<std::string, std::string> sums;
  for (const NamedWeight& weight : subject_.description().weights) {
    if (subject_.find(weight.name) != nullptr) continue;
    Checksum sum;
    sum.add(*weight.constant);
    sums.emplace(weight.name, sum.text());
  }
  return frozen_.emplace(std::move(sums));
}

void Identity::save(safetensors::Contents& contents) const {
  put_integer(contents, kWeightsKey, std::ssize(subject_.slots));
  for (const auto& [name, sum] : frozen()) contents.metadata[str(kFrozenPrefix, name)] = sum;
}

void Identity::check(const safetensors::File& file) const {
  for (const Slot& slot : subject_.slots) {
    if (file.metadata.contains(str(kFrozenPrefix, slot.name))) fail_other_choice(slot.name, true);
    const auto saved = file.tensors.find(slot.name);
    if (saved == file.tensors.end()) fail_other_model("it has no weight ", quote(slot.name));
    if (saved->second->shape() != slot.shape()) {
      fail_other_model("its weight ", quote(slot.name), " is ", saved->second->shape(),
                       ", and this model's is ", slot.shape());
    }
  }
  for (const auto& [name, sum] : frozen()) {
    if (file.tensors.contains(name)) fail_other_choice(name, false);
    const auto saved = file.metadata.find(str(kFrozenPrefix, name));
    if (saved == file.metadata.end()) fail_other_model("it has no weight ", quote(name));
    if (saved->second != sum) fail_other_model("the frozen weight ", quote(name), " differs");
  }
  const auto is_frozen = [](const auto& entry) { return entry.first.starts_with(kFrozenPrefix); };
  const int64_t saved =
      saved_integer(file, kWeightsKey) + std::ranges::count_if(file.metadata, is_frozen);
  const int64_t own = std::ssize(subject_.slots) + std::ssize(frozen());
  if (saved != own) fail_other_model("it has ", saved, " weights, and this model has ", own);
}

void save_operators(const Description& model, safetensors::Contents& contents) {
  for (const OperatorUse& use : model.operators) {
    contents.metadata[str(kOperatorPrefix, use.name)] = str(use.count);
  }
}

// Counts may differ, as they do between two exports of one module.
void check_operators(const Description& model, const safetensors::File& file) {
  for (const OperatorUse& use : model.operators) {
    if (file.metadata.contains(str(kOperatorPrefix, use.name))) continue;
    fail_other_model("its model has no operator ", quote(use.name));
  }
  for (const auto& [key, count] : file.metadata) {
    if (!key.starts_with(kOperatorPrefix)) continue;
    const std::string name = key.substr(kOperatorPrefix.size());
    if (std::ranges::count(model.operators, name, &OperatorUse::name) != 0) continue;
    fail_other_model("its model has the operator ", quote(name), ", and this one has not");
  }
}

}  // namespace twite::train
