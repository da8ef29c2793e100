// A model with trained weights.
#pragma once

#include "train/subject.h"

namespace twite::train {

// It holds copies of the slots in `block`, in the file's types, and shares the other weights. Its
// dropout and batch normalization are frozen.
ModelSource make_snapshot(const Subject& subject, const std::byte* block);

}  // namespace twite::train
