// The four outputs of TFLite's detection post-processing, as one table for a person.
#pragma once

#include <optional>

#include "labels.h"
#include "twite/twite.hpp"

namespace twite::cli {

// Places among the outputs.
struct Detections {
  size_t boxes = 0;
  size_t classes = 0;
  size_t scores = 0;
  size_t count = 0;
};

// Absent unless the model ends in that operator, and the outputs are those for one picture.
std::optional<Detections> find_detections(const ModelInfo& model, const Tensors& outputs);

// The best `top` of them. `labels` may be empty, or lack some classes.
void print_detections(const Tensors& outputs, const Detections& places, size_t top,
                      const Labels& labels);

}  // namespace twite::cli
