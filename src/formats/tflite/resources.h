// What a model's subgraphs share by name: its resource variables, and whether each subgraph that
// CALL_ONCE names has run. A handle's value is the constant index of its resource.
#pragma once

#include <unordered_map>

#include "formats/tflite/model.h"

namespace twite::tflite {

struct Resource {
  std::string name;
  ConstantPtr initial;   // Null if the file does not tell the type.
  bool changes = false;  // Then it is a state, and otherwise a constant.
};

// Most initializers only assign constants. Those become the variables' initial values, and the
// initializer counts as having run. Any other runs in the first call, on variables of zeros.
struct Resources {
  std::vector<Resource> all;
  std::unordered_map<const NodeInfo*, size_t> of_node;  // For each VAR_HANDLE and CALL_ONCE.
};

Resources find_resources(const ModelInfo& model);

}  // namespace twite::tflite
