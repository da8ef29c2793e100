// What a file says of itself: the FlatBuffer named TFLITE_METADATA, and the zip archive after the
// model, which holds labels and vocabularies.
#pragma once

#include "formats/model_file.h"
#include "formats/tflite/model.h"

namespace twite::tflite {

// The description has the inputs and outputs of `subgraph` already.
void add_metadata(const ModelInfo& model, size_t subgraph, const Cancellation& cancellation,
                  Description& description);

}  // namespace twite::tflite
