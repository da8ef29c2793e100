// Which of a file's constants are weights that a trainer may change. The file does not say, so
// the operators that read them tell.
#pragma once

#include "formats/model_file.h"
#include "formats/tflite/model.h"

namespace twite::tflite {

// Gives each weight a label of its own, and each float one its role.
void label_weights(ModelInfo& model);

// Lists those of these subgraphs, and counts all their constants.
void list_weights(const ModelInfo& model, std::span<const size_t> subgraphs,
                  Description& description);

}  // namespace twite::tflite
