// What can be said of a signature without importing it: its inputs and outputs, which operators it
// uses, and everything about it that Twite does not support, so that its owner learns of it at
// once.
#pragma once

#include "formats/tflite/state.h"

namespace twite::tflite {

struct Survey {
  Description description;
  size_t subgraph = 0;
  Resources resources;
  std::vector<StateInfo> states;       // As in the description.
  std::vector<std::string> obstacles;  // A line for each. The model can be imported if none.
};

// `first`, and all the subgraphs that it calls.
std::vector<size_t> reached_from(const ModelInfo& model, size_t first);

// `signature` counts only if the file has any.
Survey survey(const ModelInfo& model, size_t signature, const Cancellation& cancellation);

}  // namespace twite::tflite
