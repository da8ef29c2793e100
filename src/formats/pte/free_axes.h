// The sizes of a method's inputs.
//
// For an input whose sizes may change, the file has only an upper bound for each axis. It says
// neither which axes change nor which are equal. Trial imports find that out, from the checks that
// the operators leave, so that the graph is as good as one from a file that does say it.
#pragma once

#include "formats/pte/survey.h"

namespace twite::pte {

// Fixes the axes that fit only at their bounds, and gives those that must be equal one name. A
// wrong guess costs an import for each call's sizes, and never a wrong answer.
void settle_axes(const Method& method, Survey& survey, const Cancellation& cancellation);

// Adds the inputs that are not optional. The values are by the specs.
std::vector<Value> add_inputs(Builder& builder, std::span<const Spec> specs,
                              std::span<const InputFacts> facts);

}  // namespace twite::pte
