// Choosing the weights to train by their names.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/model_file.h"

namespace twite::train {

struct Choice {
  const NamedWeight* weight = nullptr;
  size_t pattern = 0;  // The one that took it in. 0 if there are none.
};

// In the file's order. c/training.h explains the patterns. Fails with kInvalidArgument for one that
// matches nothing, and if nothing is left. Fails with kUnsupported if they take in one of the
// `quantized` weights, or if there are no others.
std::vector<Choice> choose_weights(const Description& description,
                                   std::span<const std::string> patterns,
                                   std::span<const std::string> quantized);

}  // namespace twite::train
