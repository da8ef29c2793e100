// A model's inputs and outputs as text, and fixed values from text.
#pragma once

#include <string>
#include <vector>

#include "text.h"
#include "twite/twite.hpp"

namespace twite::cli {

// Neighbours whose names share a dotted path are indented under it.
Rows spec_tree(const std::vector<Spec>& specs);

// What else is known of it: its alias, its quantization, and the file's metadata.
Rows spec_details(const Spec& spec);

// A row for each named size that has a range: "steps", "1 to 512".
Rows size_ranges(const std::vector<Spec>& specs);

// For an input that was fixed at export. The text is None, True, False, a number or a string.
void set_fixed_value(const Spec& spec, const std::string& text, Tensors& inputs);

// For an input that is one number, if the text is a number, True or False. Returns whether it was.
bool set_scalar(const Spec& spec, const std::string& text, Tensors& inputs);

}  // namespace twite::cli
