#pragma once

#include "formats/model_file.h"

namespace twite::tflite {

// As its first signature, or its first subgraph if it has none.
std::unique_ptr<ModelFile> open(const SourcePtr& source, const Cancellation& cancellation);

}  // namespace twite::tflite
