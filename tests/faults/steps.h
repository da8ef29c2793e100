// The steps that many scenarios have.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "faults/trial.h"

namespace twite::test {

// make_models.py writes them. Each takes one float32 input of shape [n, 4].
inline std::string model_path(const std::string& name) { return TWITE_FAULT_MODELS "/" + name; }

inline Tensors rows_of(int64_t rows, int64_t width = 4, const char* name = "") {
  std::vector<float> values(static_cast<size_t>(rows * width));
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::cos(static_cast<float>(i + rows));
  Tensors inputs;
  inputs.set(name, values, {rows, width});
  return inputs;
}

inline Held<twite_model> load_in(Trial& trial, const std::string& path,
                                 const Options& options = {.threads = 1}) {
  return trial.make(twite_model_destroy, twite_model_load, path.c_str(),
                    detail::make_options(options).get());
}

inline void run_in(Trial& trial, const twite_model* model, const Tensors& inputs,
                   const twite_run_options* options = nullptr) {
  const Tensors outputs;
  trial.call(twite_model_run, model, inputs.handle(), outputs.handle(), options);
  trial.note(outputs);
}

}  // namespace twite::test
