#include "formats/aten/operators.h"

#include <map>

#include "base/error.h"
#include "formats/lowering/words.h"

namespace twite::aten {
namespace {

constexpr std::span<const Operator> (*kFamilies[])() = {
    activation_operators, assembly_operators,     attention_operators,   comparison_operators,
    copy_operators,       creation_operators,     elementwise_operators, executorch_operators,
    gradient_operators,   indexing_operators,     loss_operators,        normalization_operators,
    product_operators,    quantization_operators, random_operators,      recurrent_operators,
    reduction_operators,  resampling_operators,   sorting_operators,     special_operators,
    view_operators,       window_operators,
};

// In-place operators whose functional form has another overload's name.
constexpr std::pair<std::string_view, const char*> kOddlyNamed[] = {
    {"bernoulli_.float", "bernoulli.p"},  {"floor_divide_.Tensor", "floor_divide"},
    {"normal_", "normal_functional"},     {"pow_.Scalar", "pow.Tensor_Scalar"},
    {"pow_.Tensor", "pow.Tensor_Tensor"}, {"transpose_", "transpose.int"},
};

struct Table {
  std::map<std::string_view, const Operator*> rows;
  std::vector<std::string> names;

  Table() {
    for (const auto family : kFamilies) {
      for (const Operator& row : family()) {
        for (const std::string_view name : lowering::words_of(row.names)) {
          if (!rows.emplace(name, &row).second) fail(Code::kInternal, name, " has two rows");
        }
      }
    }
    for (const auto& [name, row] : rows) names.emplace_back(name);
  }
};

// Never destroyed, since a thread may still be importing while the process exits.
const Table& table() {
  static const Table* const kTable = new Table;
  return *kTable;
}

Resolved find_row(std::string_view name) {
  const auto found = table().rows.find(name);
  if (found == table().rows.end()) return {};
  return {found->second, found->first, found->second->effect};
}

}  // namespace

Resolved find_operator(std::string_view name) {
  Resolved resolved = find_row(name);
  if (resolved.row != nullptr) return resolved;
  const std::string_view stem = name.substr(0, name.find('.'));
  const std::string_view overload = name.substr(stem.size());
  if (stem.starts_with("__i")) {
    resolved = find_row(str("__", stem.substr(3), overload));
    resolved.in_place = resolved.row != nullptr;
  } else if (stem.ends_with('_')) {
    std::string functional = str(stem.substr(0, stem.size() - 1), overload);
    for (const auto& [in_place, other] : kOddlyNamed) {
      if (name == in_place) functional = other;
    }
    resolved = find_row(functional);
    resolved.in_place = resolved.row != nullptr;
  } else if (stem.ends_with("_copy")) {
    resolved = find_row(str(stem.substr(0, stem.size() - 5), overload));
    if (resolved.effect != Effect::kView) return {};
    resolved.effect = Effect::kNone;
  }
  return resolved;
}

const std::vector<std::string>& operator_names() { return table().names; }

}  // namespace twite::aten
