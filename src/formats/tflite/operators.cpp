#include "formats/tflite/operators.h"

#include <set>

#include "formats/tflite/model.h"

namespace twite::tflite {
namespace {

// clang-format off
constexpr std::span<const Operator> (*kFamilies[])() = {
    activation_operators,
    bitcast_operators,
    border_operators,
    chance_operators,
    control_operators,
    detection_operators,
    elementwise_operators,
    indexing_operators,
    layout_operators,
    lstm_operators,
    mediapipe_operators,
    patch_operators,
    product_operators,
    quantization_operators,
    reduction_operators,
    resize_operators,
    rnn_operators,
    scatter_operators,
    selection_operators,
    shape_operators,
    signal_operators,
    volume_operators,
    window_operators,
};
// clang-format on

constexpr std::string_view kCustomPrefix = "custom:";

std::string_view plain_name(const Operator& row) {
  const std::string_view name = row.name;
  return name.substr(name.starts_with(kCustomPrefix) ? kCustomPrefix.size() : 0);
}

}  // namespace

const Operator* find_operator(const NodeInfo& node) {
  const std::string name = node.is_custom ? std::string(kCustomPrefix) + node.kind : node.kind;
  for (const auto family : kFamilies) {
    for (const Operator& row : family()) {
      if (name == row.name) return &row;
    }
  }
  return nullptr;
}

// Never destroyed: another thread may be asking when the process exits.
const std::vector<std::string>& operator_names() {
  static const auto* const kNames = [] {
    std::set<std::string> names;
    for (const auto family : kFamilies) {
      for (const Operator& row : family()) names.emplace(plain_name(row));
    }
    return new std::vector(names.begin(), names.end());
  }();
  return *kNames;
}

}  // namespace twite::tflite
