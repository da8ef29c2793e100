// What can be said of a model without importing it: which operators it uses, and everything about
// it that Twite does not support, so that its owner learns of it all at once.
#pragma once

#include "formats/model_file.h"
#include "formats/onnx/scope.h"

namespace twite::onnx {

struct Survey {
  Description description;
  Labels labels;
  std::vector<std::string> obstacles;  // A line for each. The model can be imported if none.
};

// Subgraphs count, and so do the functions that are called, each once.
Survey survey(const ModelProto& model);

// An axis's name in the file, or one that is made up for it.
std::string axis_name(const ValueProto& value, size_t axis);

}  // namespace twite::onnx
