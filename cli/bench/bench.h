// twite bench.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/peak.h"
#include "model_paths.h"
#include "photo.h"
#include "twite/twite.hpp"

namespace twite::cli {

struct BenchArguments {
  ModelPaths model;
  Options options;
  BenchmarkOptions benchmark;       // Without a token or a callback.
  std::vector<std::string> inputs;  // As for `run`.
  PhotoOptions photo;
  std::optional<TrainerOptions> trainer;
  std::optional<std::string> output_folder;
  std::optional<std::string> trace;
  std::optional<double> timeout;
  bool sustained = false;
  bool json = false;
  bool samples = false;
};

// All that is reported.
struct BenchFindings {
  BenchmarkResult result;
  Tensors outputs;
  std::vector<std::string> output_files;  // With -o, one for each.
  std::vector<Peak> peaks;                // With a profile.
};

void bench_command(const BenchArguments& arguments);
void peak_command(bool json);

// In json.cpp.
std::string findings_to_json(const BenchArguments& arguments, const BenchFindings& findings);
std::string failure_to_json(const char* code, const std::string& message);
std::string peaks_to_json(const std::vector<Peak>& peaks);
std::string trace_of(const BenchArguments& arguments, const BenchFindings& findings);

// In display.cpp.
void print_window(const BenchmarkWindow& window);
void print_findings(const BenchArguments& arguments, const BenchFindings& findings);
void print_peaks(const std::vector<Peak>& peaks);

}  // namespace twite::cli
