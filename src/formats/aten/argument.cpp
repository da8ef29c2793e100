#include "formats/aten/argument.h"

#include "base/error.h"
#include "graph/make.h"

namespace twite::aten {
namespace {

int category_of(DType dtype) { return is_float(dtype) ? 2 : (is_integer(dtype) ? 1 : 0); }

// The types among some arguments, by how much say they have.
struct Ranked {
  DType with_axes = DType::kUnknown;
  DType without_axes = DType::kUnknown;
  DType numbers = DType::kUnknown;

  void add(const Argument& argument) {
    if (const auto* tensor = argument.as<Value>()) {
      DType& slot = tensor->rank() > 0 ? with_axes : without_axes;
      slot = promote_types(slot, tensor->dtype());
    } else if (const auto* items = argument.as<Argument::List>()) {
      for (const Argument& item : *items) add(item);
    } else if (argument.is_number()) {
      numbers = promote_types(numbers, number_type(argument));
    }
  }

  static DType number_type(const Argument& number) {
    if (const auto* late = number.as<LateNumber>()) {
      return is_float(late->value.dtype()) ? DType::kF32 : late->value.dtype();
    }
    if (number.as<bool>() != nullptr) return DType::kBool;
    return number.as<Size>() != nullptr ? DType::kI64 : DType::kF32;
  }
};

DType outranking(DType higher, DType lower) {
  if (higher == DType::kUnknown) return lower;
  return category_of(lower) > category_of(higher) ? lower : higher;
}

}  // namespace

Value to_value(Builder& builder, const Argument& argument, DType dtype) {
  if (const auto* tensor = argument.as<Value>()) return make::cast(*tensor, dtype);
  if (const auto* late = argument.as<LateNumber>()) return make::cast(late->value, dtype);
  if (const auto* real = argument.as<double>()) return make::scalar(builder, dtype, *real);
  if (const auto* flag = argument.as<bool>()) return make::scalar(builder, dtype, *flag ? 1 : 0);
  const auto* size = argument.as<Size>();
  if (size == nullptr) fail(Code::kInvalidModel, "an argument must be a tensor or a number");
  if (const auto known = size->constant()) {
    return make::constant(builder, Tensor::from_ints(dtype, {}, {&*known, 1}));
  }
  return make::cast(make::size(builder, *size), dtype);
}

DType result_type(std::span<const Argument> arguments) {
  Ranked ranked;
  for (const Argument& argument : arguments) ranked.add(argument);
  const DType dtype = outranking(ranked.with_axes, outranking(ranked.without_axes, ranked.numbers));
  if (dtype == DType::kUnknown) fail(Code::kInvalidModel, "it has no tensor or number to work on");
  return dtype;
}

DType promote_types(DType a, DType b) {
  if (a == b || b == DType::kUnknown) return a;
  if (a == DType::kUnknown) return b;
  if (category_of(a) != category_of(b)) return category_of(a) > category_of(b) ? a : b;
  if (dtype_bits(a) < dtype_bits(b)) std::swap(a, b);
  if (is_float(a)) return dtype_bits(a) == 16 ? DType::kF32 : a;
  if (is_signed(a) == is_signed(b) || (is_signed(a) && dtype_bits(a) > dtype_bits(b))) return a;
  return dtype_bits(a) == 8 ? DType::kI16 : DType::kI64;
}

DType dtype_of_scalar_type(int64_t number) {
  constexpr std::pair<int, DType> kTypes[] = {
      {0, DType::kU8},    {1, DType::kI8},    {2, DType::kI16},  {3, DType::kI32},
      {4, DType::kI64},   {5, DType::kF16},   {6, DType::kF32},  {7, DType::kF64},
      {11, DType::kBool}, {15, DType::kBF16}, {27, DType::kU16}, {28, DType::kU32},
      {29, DType::kU64},
  };
  for (const auto& [known, dtype] : kTypes) {
    if (known == number) return dtype;
  }
  return DType::kUnknown;
}

}  // namespace twite::aten
