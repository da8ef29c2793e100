#include "formats/onnx/operators.h"

#include "base/error.h"
#include "formats/lowering/words.h"
#include "formats/onnx/proto.h"

namespace twite::onnx {
namespace {

constexpr std::span<const Operator> (*kFamilies[])() = {
    activation_operators,  attention_operators,       block_weight_operators,
    border_operators,      chance_operators,          control_operators,
    elementwise_operators, fused_attention_operators, fusion_operators,
    indexing_operators,    integer_operators,         layout_operators,
    loss_operators,        normalization_operators,   packing_operators,
    product_operators,     quantization_operators,    recurrent_operators,
    reduction_operators,   resize_operators,          sampling_operators,
    selection_operators,   sequence_operators,        shape_operators,
    signal_operators,      source_operators,          stepwise_operators,
    window_operators,
};

using Table = std::map<std::string_view, const Operator*>;

// Never destroyed, like the names: another thread may be loading a model when the process exits.
const Table& table() {
  static const auto* const kTable = [] {
    Table rows;
    for (const auto family : kFamilies) {
      for (const Operator& row : family()) {
        if (!rows.emplace(row.name, &row).second) fail(Code::kInternal, row.name, " has two rows");
      }
    }
    return new Table(std::move(rows));
  }();
  return *kTable;
}

using lowering::is_among;
using lowering::take_word;

std::string refusal_of_value(std::string_view name, const Attribute& value,
                             std::string_view choices) {
  if (value.tensor && !value.tensor->constant) {
    return str("element type ", element_type_name(value.tensor->element_type));
  }
  if (choices.empty()) return {};
  for (int64_t number : value.ints) {
    if (choices != "TYPE") {
      if (!is_among(str(number), choices, '|')) return str("attribute ", name, " = ", number);
    } else if (number != 0 && dtype_of(number) == DType::kUnknown) {
      return str("element type ", element_type_name(number));
    }
  }
  for (const std::string& text : value.texts) {
    if (!is_among(text, choices, '|')) return str("attribute ", name, " = ", quote(text));
  }
  return {};
}

}  // namespace

const Operator* find_operator(std::string_view name) {
  const auto found = table().find(name);
  return found == table().end() ? nullptr : found->second;
}

const std::vector<std::string>& operator_names() {
  static const auto* const kNames = [] {
    std::vector<std::string> names;
    for (const auto& [name, row] : table()) names.emplace_back(name);
    return new std::vector(std::move(names));
  }();
  return *kNames;
}

std::string refusal(const Operator& row, std::string_view name, const Attribute* value) {
  for (std::string_view rest = row.attributes; !rest.empty();) {
    std::string_view entry = take_word(rest);
    if (take_word(entry, '=') != name) continue;
    return value != nullptr ? refusal_of_value(name, *value, entry) : "";
  }
  return str("attribute ", quote(name));
}

}  // namespace twite::onnx
