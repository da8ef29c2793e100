#include "formats/onnx/call.h"

#include "formats/onnx/sequence.h"

namespace twite::onnx {

using Kind = Attribute::Type;

Value Call::optional_input(size_t index) const {
  const Value value = any_input(index);
  expect(items_of(value) == nullptr, "its input ", index, " is a sequence, but must be a tensor");
  return value;
}

Value Call::input(size_t index) const {
  const Value value = optional_input(index);
  expect(static_cast<bool>(value), "its input ", index, " is missing");
  return value;
}

Value Call::input(size_t index, int least_rank, int most_rank) const {
  const Value value = input(index);
  if (value.rank() < least_rank || value.rank() > most_rank) {
    const bool few = value.rank() < least_rank;
    const char* bound = few ? "at least " : "at most ";
    fail(Code::kInvalidModel, "its input ", index, " is ", value.type(), ", but its rank must be ",
         least_rank == most_rank ? "" : bound, few ? least_rank : most_rank);
  }
  return value;
}

Value Call::scalar_input(size_t index) const {
  const Value value = input(index);
  builder().require_equal(product(value.shape()), 1, "an input must have one element");
  return make::reshape(value, {});
}

std::vector<Value> Call::inputs(size_t first) const {
  std::vector<Value> values;
  for (size_t i = first; i < inputs_.size(); ++i) values.push_back(input(i));
  return values;
}

Ints Call::known_ints(size_t index, const char* what) const {
  const Value value = input(index);
  expect(is_integer(value.dtype()), what, " must be integers, not ", value.dtype());
  const Size count = product(value.shape());
  if (count == 0) return {};
  builder().require_at_most(count, Builder::kMaxTracked, "a list of axes or steps is too long");
  return builder().evaluate(value, what).to_ints();
}

int64_t Call::known_int(size_t index, const char* what) const {
  const Ints all = known_ints(index, what);
  expect(all.size() == 1, what, " must be one number, not ", all.size());
  return all[0];
}

Shape Call::sizes(size_t index, const char* what) const {
  const Value value = input(index);
  expect(is_integer(value.dtype()), what, " must be integers, not ", value.dtype());
  if (product(value.shape()) == 0) return {};
  return builder().sizes_in(value, what);
}

bool Call::is_data(size_t index) const {
  const Value value = input(index);
  return builder().depends_on_data(value) && !builder().tracked(value);
}

const Attribute* Call::find(std::string_view name, Kind type, bool required) const {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) {
    expect(!required, "attribute ", name, " is missing");
    return nullptr;
  }
  expect(found->second->type == type, "attribute ", name, " has the wrong type");
  return found->second;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) const {
  const Attribute* attribute = find(name, Kind::kInt, !fallback);
  return attribute != nullptr ? attribute->ints[0] : fallback.value_or(0);
}

float Call::real(std::string_view name, std::optional<float> fallback) const {
  const Attribute* attribute = find(name, Kind::kFloat, !fallback);
  return attribute != nullptr ? attribute->floats[0] : fallback.value_or(0);
}

std::string_view Call::text(std::string_view name, const char* fallback) const {
  if (fallback != nullptr && !has(name)) return fallback;
  return find(name, Kind::kText, true)->texts[0];
}

DType Call::dtype(std::string_view name, DType fallback) const {
  const int64_t number = integer(name, 0);
  const DType dtype = number == 0 ? fallback : dtype_of(number);
  expect(dtype != DType::kUnknown, "attribute ", name, " gives no element type");
  return dtype;
}

const ConstantPtr& Call::tensor(std::string_view name) const {
  return find(name, Kind::kTensor, true)->tensor->constant;
}

const GraphProto& Call::graph(std::string_view name) const {
  return *find(name, Kind::kGraph, true)->graph;
}

Ints Call::integers(std::string_view name) const {
  return has(name) ? find(name, Kind::kInts, true)->ints : Ints();
}

std::vector<float> Call::reals(std::string_view name) const {
  return has(name) ? find(name, Kind::kFloats, true)->floats : std::vector<float>();
}

std::vector<std::string> Call::texts(std::string_view name) const {
  return has(name) ? find(name, Kind::kTexts, true)->texts : std::vector<std::string>();
}

Ints Call::integers(std::string_view name, int count, int64_t fallback) const {
  Ints all = integers(name);
  if (all.empty()) all.assign(static_cast<size_t>(count), fallback);
  expect(std::ssize(all) == count, "attribute ", name, " has ", all.size(), " values, but needs ",
         count);
  return all;
}

bool Call::is_attribute(std::string_view name, size_t index) const {
  expect(!has(name) || !optional_input(index), name, " is both an attribute and an input");
  return has(name);
}

std::optional<Ints> Call::moved_ints(const char* name, size_t index) const {
  if (is_attribute(name, index)) return integers(name);
  if (optional_input(index)) return known_ints(index, name);
  return std::nullopt;
}

std::optional<Shape> Call::moved_sizes(const char* name, size_t index) const {
  if (is_attribute(name, index)) {
    const Ints all = integers(name);
    return Shape(all.begin(), all.end());
  }
  if (!optional_input(index)) return std::nullopt;
  if (!is_data(index) || !is_integer(input(index).dtype())) return sizes(index, name);
  // "To the end" is written as a number that is too large for a symbol.
  const Value list = make::cast(input(index), DType::kI64);
  const Value limit = make::size(builder(), kMaxSymbolValue);
  const Value clamped =
      make::binary(BinaryFn::kMax, make::binary(BinaryFn::kMin, list, limit), limit * -1);
  return builder().measure(clamped, {-kMaxSymbolValue, kMaxSymbolValue});
}

Results Call::lower_as(std::string_view name, std::vector<Value> inputs,
                       std::string_view prefix) const {
  const Operator* row = find_operator(name);
  if (row == nullptr) fail(Code::kInternal, quote(name), " has no row");
  Attributes attributes;
  for (const auto& [key, value] : attributes_) {
    if (key.starts_with(prefix)) attributes.emplace(key.substr(prefix.size()), value);
  }
  return row->lower(Call(scope_, node_, std::move(inputs), std::move(attributes)));
}

Dims listed_axes(const std::optional<Ints>& axes, int rank, size_t count) {
  expect(!axes || axes->size() == count, "its lists do not have an entry for each of its axes");
  Dims resolved;
  for (size_t i = 0; i < count; ++i) {
    const int axis = make::axis_in(axes ? (*axes)[i] : static_cast<int64_t>(i), rank);
    expect(!resolved.contains(axis), "axis ", axis, " is given twice");
    resolved.push_back(axis);
  }
  return resolved;
}

}  // namespace twite::onnx
