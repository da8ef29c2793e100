// What kind of step each is, on which the survey and the walk must agree.
#pragma once

#include "formats/aten/operators.h"
#include "formats/pt2/program.h"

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

}  // namespace twite::pt2
