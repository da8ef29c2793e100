// twite convert and twite diff, apart from the parsing of their arguments.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "model_paths.h"
#include "photo.h"
#include "twite/twite.hpp"

namespace twite::cli {

struct ConvertArguments {
  ModelPaths model;
  std::string output;
  Options options;
  ExportOptions choices;
  std::vector<std::string> constants;  // Each is NAME=VALUE or NAME=FILE.
};

struct DiffArguments {
  std::array<ModelPaths, 2> models;
  std::array<Options, 2> options;
  DiffOptions choices;
  std::vector<std::string> inputs;
  PhotoOptions photo;
  bool all = false;
  bool json = false;
};

void convert_command(const ConvertArguments& arguments);

// Throws Differ, after its report, if the two part.
void diff_command(const DiffArguments& arguments);

}  // namespace twite::cli
