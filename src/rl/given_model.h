// A caller's model, in a form that can go into an agent's file.
//
// An agent trains this form from its first step on. So the one that is loaded from its file runs
// the very same graph, whatever format the model had, and even if it was made in code.
#pragma once

#include "formats/safetensors/safetensors.h"
#include "runtime/model.h"

namespace twite::rl {

class GivenModel {
 public:
  explicit GivenModel(const ModelSource& model);
  explicit GivenModel(const safetensors::File& file);

  ModelSource source(int threads) const;

  void save(safetensors::Contents& contents) const;

 private:
  std::vector<uint8_t> onnx_;
  std::vector<std::string> parameters_;  // ONNX does not say which weights they are.
};

}  // namespace twite::rl
