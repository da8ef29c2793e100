// Indexing for the operators whose indices may not count from the end, as op::Gather's do.
#pragma once

#include "graph/make.h"

namespace twite::onnx {

// int64 indices for an axis of `size`, in which a negative one fails as out of range.
Value never_negative(Value indices, const Size& size);

// The rows of a table.
Value look_up(Value table, Value indices);

}  // namespace twite::onnx
