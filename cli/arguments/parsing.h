// What the commands share in declaring their arguments. A parser refuses its text by throwing.
#pragma once

#include <CLI/CLI.hpp>

#include "data/dataset.h"
#include "failure.h"
#include "model_paths.h"
#include "photo.h"
#include "text.h"

namespace twite::cli {

// A subcommand, and what to do once its arguments are parsed.
struct Command {
  CLI::App* parser;
  std::function<void()> run;
  // Where an argument without an option was probably meant to go.
  const char* stray_hint = nullptr;
};

// An argument without an option, for which a command has no use. The text is the argument.
struct StrayArgument : std::runtime_error {
  using std::runtime_error::runtime_error;
};

Command add_bench(CLI::App& app);
Command add_convert(CLI::App& app);
Command add_diff(CLI::App& app);
Command add_doctor(CLI::App& app);
Command add_inspect(CLI::App& app);
Command add_quantize(CLI::App& app);
Command add_run(CLI::App& app);
Command add_train(CLI::App& app);

using Take = std::function<void(const std::string&)>;

// Adds an option with one value.
CLI::Option* add_value(CLI::App& command, const std::string& name, const std::string& value_name,
                       const std::string& help, const Take& take);
// Adds an option that may be given again and again, with one value each time.
CLI::Option* add_list(CLI::App& command, const std::string& name, const std::string& value_name,
                      const std::string& help, std::vector<std::string>& values);

// Adds --shape, which may be given once for each input.
void add_shapes(CLI::App& command, const std::string& help,
                std::vector<std::pair<std::string, std::vector<int64_t>>>& shapes);

// These return the option for the model's file. The first has only what it takes to read that.
CLI::Option* add_file_options(CLI::App& command, ModelPaths& model, Options& options);
CLI::Option* add_model_options(CLI::App& command, ModelPaths& model, Options& options);
CLI::Option* add_driver_timeout(CLI::App& command, std::optional<double>& seconds);
void add_table_options(CLI::App& command, DataOptions& data);
void add_photo_options(CLI::App& command, PhotoOptions& photo);

uint64_t parse_seed(const std::string& text);
double parse_seconds(const std::string& text);
Optimizer parse_optimizer(const std::string& text);
int parse_integer(const std::string& text, int least, int most);
// With commas between them, and as many as one of `counts`.
std::vector<double> parse_numbers(const std::string& text, std::initializer_list<size_t> counts,
                                  const char* expected);

template <typename T>
T parse_choice(const std::string& text, std::initializer_list<std::pair<const char*, T>> choices) {
  std::vector<std::string> names;
  for (const auto& [name, value] : choices) {
    if (text == name) return value;
    names.emplace_back(name);
  }
  throw UsageError("expected " + join(names, " or "));
}

// Refuses options for photos where no -i could name one.
void check_photo_inputs(const std::vector<std::string>& inputs, const PhotoOptions& photo);

// The library is the judge of its options, and what it refuses here is wrong usage.
template <typename LibraryOptions>
void check_options(const LibraryOptions& options) {
  try {
    detail::make_options(options);
  } catch (const Error& error) {
    if (error.code() != Status::kInvalidArgument) throw;
    throw UsageError(error.what());
  }
}

}  // namespace twite::cli
