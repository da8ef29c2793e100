// A graph has no sequences, so they are resolved during the import, and their lengths must be known
// then. Meanwhile a placeholder stands for each, which passes through names, subgraphs and
// functions like any value, and is dead code in the end.
#pragma once

#include "graph/builder.h"

namespace twite::onnx {

// Null for a tensor or an absent value. The items may belong to an enclosing builder.
const std::vector<Value>* items_of(Value value);

}  // namespace twite::onnx
