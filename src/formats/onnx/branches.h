// An If that only facts about the inputs could decide, in an import that must serve all calls.
#pragma once

#include <optional>

#include "graph/builder.h"

namespace twite::onnx {

// For a condition that compares sizes: whether it is among those `assumed`, as ImportOptions has
// them, or its opposite is. That leaves a check. Throws Undecided if neither is.
std::optional<bool> assumed_truth(Value condition, const std::vector<Size>& assumed);

// Leaves a check that the condition, which may hang on an input's value, is `truth` in the run.
void require_truth(Value condition, bool truth);

}  // namespace twite::onnx
