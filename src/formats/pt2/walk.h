// Lowers a program's steps, in order.
#pragma once

#include "formats/aten/operators.h"
#include "formats/pt2/survey.h"

namespace twite::pt2 {

// Steps that only restate what the file records, and steps that the walk lowers without a row.
bool is_ignored(std::string_view target);
bool is_intrinsic(std::string_view target);

// The step's row, with its effect in this call: a dropout that is on draws a new tensor.
aten::Resolved operator_of(const Step& step);

bool writes_first_argument(const aten::Resolved& resolved);
// Whether a result of the step is, in PyTorch, in the memory of its first argument.
bool shares_memory(const Program& program, const Step& step, const aten::Resolved& resolved,
                   ValueNumber result);

Graph lower_program(const Program& program, const Survey& survey, const ImportOptions& options);

}  // namespace twite::pt2
