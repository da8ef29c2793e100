// A model's inputs, from the arguments of -i.
#pragma once

#include <string>
#include <vector>

#include "photo.h"
#include "twite/twite.hpp"

namespace twite::cli {

struct Inputs {
  Tensors tensors;
  std::vector<std::string> notes;  // How each photo and sound was prepared.
  bool has_photo = false;
};

// Each argument is FILE or NAME=FILE. `specs` are the model's inputs that a caller passes.
Inputs read_inputs(const std::vector<std::string>& arguments, const PhotoOptions& photo,
                   const ModelInfo& model, const std::vector<Spec>& specs);

}  // namespace twite::cli
