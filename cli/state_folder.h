// A State between two runs of the tool: a folder with a .npy file for each of its tensors.
#pragma once

#include <string>

#include "twite/twite.hpp"

namespace twite::cli {

// Sets the tensors whose files are there, and returns them. The others keep their initial values.
Tensors load_state(const std::string& folder, State& state);

void save_state(const std::string& folder, const State& state);

}  // namespace twite::cli
