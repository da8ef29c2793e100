#include "formats/onnx_writer/emitter.h"

#include <bit>

#include "base/error.h"

namespace twite::onnx_writer {
namespace {

// Equal for operations that compute the same. Empty for one that must not be shared.
std::string key_of(std::string_view type, size_t results, const Refs& inputs,
                   const Attributes& attributes) {
  if (type == "RandomUniformLike" || type == "Dropout" || type == "Identity") return {};
  std::string key = str(type, results);
  for (Ref input : inputs) key += input == nullptr ? "," : str(',', input->id);
  for (const auto& [name, value] : attributes) {
    key += str(' ', name, '=');
    if (const auto* one = std::get_if<int64_t>(&value)) {
      append(key, *one);
    } else if (const auto* real = std::get_if<float>(&value)) {
      append(key, std::bit_cast<uint32_t>(*real));
    } else if (const auto* text = std::get_if<std::string_view>(&value)) {
      key += *text;
    } else if (const auto* items = std::get_if<Ints>(&value)) {
      key += list(*items);
    } else {
      return {};
    }
  }
  return key;
}

// The next type that holds every value of this one. int64 holds only the bits of uint64.
DType next_wider(DType dtype) {
  using enum DType;
  switch (dtype) {
    case kF16:
    case kBF16:
      return kF32;
    case kBool:
    case kU4:
      return kU8;
    case kI4:
      return kI8;
    case kI8:
    case kU8:
    case kI16:
    case kU16:
      return kI32;
    case kI32:
    case kU32:
    case kU64:
      return kI64;
    default:
      return kUnknown;
  }
}

// The axes of `longer` that `shorter` lacks, if all have size 1 and that is the only difference.
std::optional<Ints> extra_unit_axes(const Shape& longer, const Shape& shorter) {
  Ints extra;
  size_t matched = 0;
  for (size_t axis = 0; axis < longer.size(); ++axis) {
    if (matched < shorter.size() && longer[axis] == shorter[matched]) {
      ++matched;
    } else if (longer[axis] == 1) {
      extra.push_back(static_cast<int64_t>(axis));
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() ? std::optional(extra) : std::nullopt;
}

// A constant operand for Reshape, in which 0 keeps a size and -1 takes what is left.
std::optional<Ints> reshape_pattern(const Shape& from, const Shape& to) {
  const auto open = std::ranges::count_if(to, [](const Size& size) { return !size.is_constant(); });
  Ints pattern;
  bool may_be_empty = false;  // Beside a size of 0, nothing tells what is left.
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 0) return std::nullopt;
    const bool kept = open > 1 && axis < from.size() && from[axis] == to[axis];
    pattern.push_back(to[axis].constant().value_or(kept ? 0 : -1));
    may_be_empty |= pattern.back() == 0 && (axis > 0 || to[axis].bounds().low <= 0);
  }
  if (std::ranges::count(pattern, -1) > (may_be_empty ? 0 : 1)) return std::nullopt;
  return pattern;
}

bool moves_only_unit_axes(const Shape& shape, const Dims& order) {
  int64_t last = -1;
  for (const int64_t axis : order) {
    if (shape[axis] != 1 && std::exchange(last, axis) > axis) return false;
  }
  return true;
}

}  // namespace

Refs Emitter::add_many(const char* type, const std::vector<DType>& results, Refs inputs,
                       Attributes attributes) {
  while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();
  std::string key = key_of(type, results.size(), inputs, attributes);
  for (const Emitter* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->added_.find(key); found != scope->added_.end()) {
      return found->second;
    }
  }
  Refs outputs;
  for (const DType dtype : results) outputs.push_back(document_.new_term(dtype));
  body_.operations.push_back({type, std::move(inputs), outputs, std::move(attributes), name_});
  if (!key.empty()) added_.emplace(std::move(key), outputs);
  return outputs;
}

Ref Emitter::add(const char* type, DType result, Refs inputs, Attributes attributes) {
  return add_many(type, {result}, std::move(inputs), std::move(attributes))[0];
}

Ref Emitter::compute(const char* type, Types takes, Refs inputs, Attributes attributes,
                     size_t data) {
  const DType dtype = inputs[0]->dtype;
  for (size_t i = 0; i < std::min(data, inputs.size()); ++i) {
    if (inputs[i] != nullptr) inputs[i] = widen(inputs[i], takes);
  }
  const DType wide = inputs[0]->dtype;
  return cast(add(type, wide, std::move(inputs), std::move(attributes)), dtype);
}

Ref Emitter::scalar(DType dtype, double value) {
  return document_.constant(constant_from(Tensor::from_floats(dtype, {}, {&value, 1})));
}

Ref Emitter::integers(const Ints& values) {
  return document_.constant(
      constant_from(Tensor::from_ints(DType::kI64, {std::ssize(values)}, values)));
}

Ref Emitter::local(Ref x) {
  if (outer_ == nullptr || x == nullptr || !x->constant) return x;
  Ref& copy = locals_[static_cast<int>(x->id)];
  if (copy == nullptr) {
    copy = body_.constants.emplace_back(shaped(document_.new_term(x->dtype), x->shape.value()));
    copy->constant = x->constant;
    copy->name = x->name;
    copy->is_local = true;
  }
  return copy;
}

Ref Emitter::cast(Ref x, DType dtype) {
  if (x->dtype == dtype) return x;
  if (x->constant && x->name.empty() && x->constant->count() == 1) {
    return document_.constant(constant_from(cast_constant(x->constant, dtype)->load()));
  }
  Ref result = add("Cast", dtype, {x}, {{"to", element_type_of(dtype)}});
  return x->shape ? shaped(result, *x->shape) : result;
}

Ref Emitter::widen(Ref x, Types takes) {
  for (DType dtype = x->dtype; dtype != DType::kUnknown; dtype = next_wider(dtype)) {
    if (is_among(dtype, takes)) return cast(x, dtype);
  }
  fail(Code::kUnsupported, "ONNX's operator does not take ", x->dtype);
}

Ref Emitter::reshape(Ref x, const Shape& shape) {
  if (x->shape == shape) return x;
  if (x->reshaped != nullptr) return reshape(x->reshaped, shape);
  if (x->transposed != nullptr && moves_only_unit_axes(*x->transposed->shape, x->order)) {
    return reshape(x->transposed, shape);
  }
  if (const auto dims = constant_dims(shape); dims && x->constant && x->name.empty()) {
    return document_.constant(x->constant->count() == 1
                                  ? constant_from(reshaped_constant(x->constant, *dims)->load())
                                  : reshaped_constant(x->constant, *dims));
  }
  Ref result = shaped(add_reshape(x, shape), shape);
  result->reshaped = x;
  return result;
}

Ref Emitter::add_reshape(Ref x, const Shape& shape) {
  const Shape& from = x->shape.value();
  if (shape.size() == 2 && from.size() > 2 && shape[0] == from[0]) {
    return compute("Flatten", kMovable, {x});
  }
  if (const auto axes = extra_unit_axes(shape, from)) {
    return compute("Unsqueeze", kMovable, {x, integers(*axes)}, {}, 1);
  }
  if (const auto axes = extra_unit_axes(from, shape)) {
    return compute("Squeeze", kMovable, {x, integers(*axes)}, {}, 1);
  }
  if (const auto pattern = reshape_pattern(from, shape)) {
    return compute("Reshape", kMovable, {x, integers(*pattern)}, {}, 1);
  }
  return compute("Reshape", kMovable, {x, sizes(shape)}, {{"allowzero", 1}}, 1);
}

Ref Emitter::transpose(Ref x, const Dims& order) {
  if (order == Dims::range(order.size())) return x;
  if (x->transposed != nullptr) return transpose(x->transposed, permuted(x->order, order));
  if (const Refs& from = x->dequantized; !from.empty()) {
    std::string reader = std::exchange(name_, {});  // The name is for the operator that follows.
    Ref result = dequantize(transpose(from[0], order), from[1], from[2]);
    name_ = std::move(reader);
    return result;
  }
  const Shape shape = permuted(x->shape.value(), order);
  const bool folds = x->reshaped != nullptr || (x->constant && x->name.empty());
  if (folds && moves_only_unit_axes(*x->shape, order)) return reshape(x, shape);
  Ref result = shaped(compute("Transpose", kMovable, {x}, {{"perm", ints_of(order)}}), shape);
  result->transposed = x;
  result->order = order;
  return result;
}

Ref Emitter::dequantize(Ref bytes, Ref scale, Ref zero_point) {
  const Refs operands{bytes, scale, zero_point};
  Ref result = shaped(add("DequantizeLinear", scale->dtype, operands), bytes->shape.value());
  result->dequantized = operands;
  result->is_image = bytes->is_image;
  return result;
}

void Emitter::add_output(Ref x, const Shape& shape, const std::string& name) {
  const auto is_x = [&](const Declared& declared) { return declared.term == x; };
  const auto makes_x = [&](const Operation& each) { return std::ranges::count(each.outputs, x); };
  const bool passes_through = !name.empty() && x->name == name;
  if (!passes_through &&
      (std::ranges::any_of(body_.outputs, is_x) ||
       std::none_of(body_.operations.rbegin(), body_.operations.rend(), makes_x))) {
    x = add("Identity", x->dtype, {x});
  }
  x->name = name;
  body_.outputs.push_back({x, shape});
}

}  // namespace twite::onnx_writer
