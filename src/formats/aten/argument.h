// What an ATen operator takes: a tensor, a Python number or text, a list of these, or None.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "graph/builder.h"

namespace twite::aten {

// A Python float or bool that only the run will tell, as a value of rank 0. Ints are Sizes.
struct LateNumber {
  Value value;
};

struct Argument {
  using List = std::vector<Argument>;
  // A Value is a tensor. Devices, layouts and memory formats are texts, such as "cpu".
  std::variant<std::monostate, bool, Size, double, LateNumber, std::string, DType, Value, List>
      held;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&held);
  }
  bool is_none() const { return held.index() == 0; }
  bool is_number() const {
    return as<bool>() != nullptr || as<Size>() != nullptr || as<double>() != nullptr ||
           as<LateNumber>() != nullptr;
  }
};

// A tensor or a number as a value of `dtype`. A number gets rank 0.
Value to_value(Builder& builder, const Argument& argument, DType dtype);

// The type that tensors and numbers are computed in together, as torch.result_type gives it: within
// a category (bool, integer, float), tensors with axes outrank those without, and those outrank
// numbers. Nones are skipped, and a list counts as its items.
DType result_type(std::span<const Argument> arguments);
DType promote_types(DType a, DType b);  // As torch.promote_types.

// The type itself if it is a float, and otherwise float32: what div, exp and their like compute in.
inline DType float_type(DType dtype) { return is_float(dtype) ? dtype : DType::kF32; }

// By the number of a c10::ScalarType. kUnknown for one that Twite lacks.
DType dtype_of_scalar_type(int64_t number);

}  // namespace twite::aten
