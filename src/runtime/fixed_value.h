// Arguments that were constants at export, against what a caller passes for them.
#pragma once

#include <string>

#include "runtime/tensor_list.h"

namespace twite {

// As Python writes it, but with a string in double quotes.
std::string value_text(const FixedValue& value);

// Its value, or its type and shape.
std::string value_text(const TensorList::Entry& entry);

// Numbers compare by value, so 2 is 2.0, but a bool is no number. A tensor without axes stands for
// its element.
bool is_unchanged(const FixedValue& fixed, const TensorList::Entry& given);

}  // namespace twite
