// twite train, apart from the parsing of its arguments.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "data/dataset.h"
#include "model_paths.h"
#include "twite/twite.hpp"

namespace twite::cli {

enum class Decay { kConstant, kCosine, kLinear };

// Whatever is empty here takes a default, which may depend on the data.
struct TrainArguments {
  ModelPaths model;
  std::optional<std::vector<int64_t>> hidden;  // The layers of a network that stands in for it.
  Options options;
  bool new_head = false;
  bool head_on_top = false;

  std::string data;
  DataOptions data_options;
  std::variant<std::monostate, double, std::string> validation;  // A share, or a file.
  std::optional<std::string> labels;

  std::string output;
  std::optional<std::string> checkpoint;
  bool resume = false;

  std::optional<Loss> loss;
  TrainerOptions trainer;  // But for its loss and its schedule.
  Decay decay = Decay::kConstant;
  std::optional<int64_t> epochs;
  std::optional<int64_t> batch_size;

  uint64_t seed() const { return options.seed.value_or(0); }
};

void train_command(const TrainArguments& arguments);

}  // namespace twite::cli
