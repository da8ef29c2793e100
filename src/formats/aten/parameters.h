// The arguments that a row names, and how a call's are matched to them.
#pragma once

#include <optional>

#include "formats/aten/argument.h"
#include "formats/aten/operators.h"
#include "formats/model_file.h"

namespace twite::aten {

struct Parameter {
  std::string_view name;
  std::optional<Argument> fallback;  // Absent for one that is required.
  bool pinned = false;               // No value but the fallback is supported.
};

// As Python writes it, so that 0 and 0.0 read the same.
std::string python_text(const Argument& argument);

// A constant among a program's inputs, as a Spec has it.
FixedValue fixed_value(const Argument& constant);

std::vector<Parameter> parameters_of(const Operator& row);

// The place of the parameter that gets the call's argument at `position`, or nothing. An argument
// without a name goes by position, and so does the first: schemas call it both self and input.
std::optional<size_t> place_of(std::span<const Parameter> parameters, std::string_view name,
                               size_t position);

// What about that argument is outside the row, such as `argument train = True`, or nothing.
// `argument` is null where only the walk will tell it.
std::string refusal(std::span<const Parameter> parameters, std::string_view name, size_t position,
                    const Argument* argument);

}  // namespace twite::aten
