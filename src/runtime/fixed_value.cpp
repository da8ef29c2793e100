#include "runtime/fixed_value.h"

#include <cmath>

#include "base/text.h"

namespace twite {
namespace {

std::optional<FixedValue> value_in(const TensorList::Entry& entry) {
  const TensorView& tensor = entry.tensor;
  if (entry.value || !tensor.shape.empty()) return entry.value;
  if (is_float(tensor.dtype)) return load_float(tensor.dtype, tensor.data, 0);
  const int64_t element = load_int(tensor.dtype, tensor.data, 0);
  if (tensor.dtype == DType::kBool) return element != 0;
  if (tensor.dtype == DType::kU64 && element < 0) return std::nullopt;
  return element;
}

std::optional<double> number_in(const FixedValue& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return static_cast<double>(*integer);
  if (const auto* number = std::get_if<double>(&value)) return *number;
  return std::nullopt;
}

}  // namespace

std::string value_text(const FixedValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "True" : "False";
  if (const auto* integer = std::get_if<int64_t>(&value)) return str(*integer);
  if (const auto* number = std::get_if<double>(&value)) return str(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return quote(*text);
  return "None";
}

std::string value_text(const TensorList::Entry& entry) {
  const auto value = value_in(entry);
  return value ? value_text(*value) : str(entry.tensor.dtype, ' ', entry.tensor.shape);
}

bool is_unchanged(const FixedValue& fixed, const TensorList::Entry& given) {
  const auto value = value_in(given);
  if (!value) return false;
  if (*value == fixed) return true;
  const auto got = number_in(*value);
  auto wanted = number_in(fixed);
  if (!got || !wanted) return false;
  if (std::holds_alternative<int64_t>(fixed) && std::holds_alternative<int64_t>(*value)) {
    return false;
  }
  // A narrow float cannot hold 0.1, so the nearest that it can hold counts.
  if (is_float(given.tensor.dtype)) {
    double element = 0;
    store_float(given.tensor.dtype, &element, 0, *wanted);
    wanted = load_float(given.tensor.dtype, &element, 0);
  }
  return *got == *wanted || (std::isnan(*got) && std::isnan(*wanted));
}

}  // namespace twite
