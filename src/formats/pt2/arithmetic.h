// Python's arithmetic on sizes, which a program holds as nodes, as SymPy text and as guards.
// A truth about sizes is itself a Size, 0 or 1.
#pragma once

#include "base/function_ref.h"
#include "formats/aten/argument.h"

namespace twite::pt2 {

bool is_arithmetic(std::string_view target);  // "_operator.add", "torch.sym_max", "math.trunc"

// The result is a Size, or a LateNumber if floats take part.
aten::Argument calculate(Builder& builder, std::string_view target,
                         std::span<const aten::Argument> operands);

// Gives the size for a symbol, "s7", an axis of an input, "context.len/0", or an integer input.
using SizeLookup = FunctionRef<std::optional<Size>(const std::string& name)>;

// Of `Add(Symbol('s7'), Integer(1))` or `L['x'].size()[0] % 2 == 0`. Gives nothing if a name is
// unknown, or if it is more than arithmetic on integers.
std::optional<Size> size_of_text(std::string_view text, SizeLookup lookup);

// The axes and the integer inputs that a guard mentions, as a SizeLookup gets their names.
std::vector<std::string> inputs_in(std::string_view guard);

}  // namespace twite::pt2
