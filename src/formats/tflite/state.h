// What a model carries from call to call.
#pragma once

#include "formats/model_file.h"
#include "formats/tflite/resources.h"

namespace twite::tflite {

struct StateInfo {
  OwnState own;
  const TensorInfo* tensor = nullptr;  // Set for a variable tensor.
  std::optional<size_t> resource;      // Or its place among the resources, for one of those.
};

// The states of a signature that reaches these subgraphs, its own first.
std::vector<StateInfo> find_states(const ModelInfo& model, const Resources& resources,
                                   std::span<const size_t> subgraphs);

}  // namespace twite::tflite
