// Python's arithmetic on sizes and other numbers, which a program holds as nodes of their own.
// A truth about sizes is itself a Size, 0 or 1.
#pragma once

#include "formats/aten/argument.h"

namespace twite::aten {

// A function of one operand gets it twice.
struct Formula {
  std::string_view target;
  std::string_view python;
  std::string_view sympy;
  int level;  // How tightly Python's sign binds, from 1. 0 for a function.
  Size (*on_sizes)(const Size& a, const Size& b);
  Value (*on_values)(Value a, Value b);
};

std::span<const Formula> formulas();

bool is_arithmetic(std::string_view target);  // "_operator.add", "torch.sym_max", "math.trunc"

// The result is a Size, or a LateNumber if floats take part.
Argument calculate(Builder& builder, std::string_view target, std::span<const Argument> operands);

// The Size that an integer of rank 0 stands for. One that `changes` from call to call is measured
// in each run, where another may ask for an import of its own.
Size size_in(Value integer, bool changes);

}  // namespace twite::aten
