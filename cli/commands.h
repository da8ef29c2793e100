// The subcommands, apart from the parsing of their arguments. One that returns has succeeded.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model_paths.h"
#include "photo.h"
#include "twite/twite.hpp"

namespace twite::cli {

struct InspectArguments {
  ModelPaths model;
  Options options;
  bool json = false;
  bool placement = false;
};

struct RunArguments {
  ModelPaths model;
  Options options;
  std::vector<std::string> inputs;  // Each is FILE or NAME=FILE.
  std::optional<std::string> output_folder;
  std::optional<std::string> state_folder;
  std::vector<StatePair> pairs;
  std::optional<std::string> labels;
  std::optional<size_t> top;
  bool profile = false;
  PhotoOptions photo;
};

void inspect_command(const InspectArguments& arguments);
void run_command(const RunArguments& arguments);

}  // namespace twite::cli
