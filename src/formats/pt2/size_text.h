// Arithmetic on sizes that a program holds as text: SymPy's expressions, and Python's guards.
#pragma once

#include "base/function_ref.h"
#include "graph/size.h"

namespace twite::pt2 {

// Gives the size for a symbol, "s7", an axis of an input, "context.len/0", or an integer input.
using SizeLookup = FunctionRef<std::optional<Size>(const std::string& name)>;

// Of `Add(Symbol('s7'), Integer(1))` or `L['x'].size()[0] % 2 == 0`. Gives nothing if a name is
// unknown, or if it is more than arithmetic on integers.
std::optional<Size> size_of_text(std::string_view text, SizeLookup lookup);

// The axes and the integer inputs that a guard mentions, as a SizeLookup gets their names.
std::vector<std::string> inputs_in(std::string_view guard);

}  // namespace twite::pt2
