// twite quantize, apart from the parsing of its arguments.
#pragma once

#include "data/dataset.h"
#include "model_paths.h"

namespace twite::cli {

struct QuantizeArguments {
  ModelPaths model;
  std::string output;
  Options options;
  QuantizerOptions quantizer;
  std::string mode = "dynamic";  // The name of the quantizer's.
  std::vector<std::string> data;
  DataOptions data_options;
  size_t most_examples = 500;
  bool list_layers = false;
  bool json = false;
};

void quantize_command(const QuantizeArguments& arguments);

}  // namespace twite::cli
