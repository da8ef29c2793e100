// The command line: what it accepts, and how a failure becomes a message and an exit status.

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "commands.h"
#include "failure.h"
#include "text.h"

namespace twite::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

// Adds an option with one value. `take` refuses that by throwing.
CLI::Option* add_value(CLI::App& command, const std::string& name, const std::string& value_name,
                       const std::string& help,
                       const std::function<void(const std::string&)>& take) {
  const auto checked = [name, take](const std::string& text) {
    try {
      take(text);
    } catch (const std::runtime_error& error) {
      throw UsageError(name + " " + quote(text) + ": " + error.what());
    }
  };
  return command.add_option_function<std::string>(name, checked, help)->type_name(value_name);
}

uint64_t parse_seed(const std::string& text) {
  uint64_t seed = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, seed);
  if (error != std::errc() || stop != end) throw UsageError("expected a whole number, 0 or more");
  return seed;
}

StatePair parse_pair(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos)
    throw UsageError("--carry " + quote(text) + ": expected INPUT=OUTPUT");
  return {text.substr(0, equals), text.substr(equals + 1)};
}

int parse_integer(const std::string& text, int least, int most) {
  int value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end || value < least || value > most) {
    throw UsageError(format("expected a whole number from %d to %d", least, most));
  }
  return value;
}

std::vector<double> parse_numbers(const std::string& text, std::initializer_list<size_t> counts,
                                  const char* expected) {
  std::vector<double> numbers;
  for (const char* next = text.c_str();;) {
    char* stop = nullptr;
    numbers.push_back(std::strtod(next, &stop));
    if (stop == next || !std::isfinite(numbers.back()) || (*stop != ',' && *stop != '\0')) break;
    if (*stop == '\0' && std::count(counts.begin(), counts.end(), numbers.size()) > 0) {
      return numbers;
    }
    next = *stop == ',' ? stop + 1 : stop;
  }
  throw UsageError(std::string("expected ") + expected);
}

template <typename T>
T parse_choice(const std::string& text, std::initializer_list<std::pair<const char*, T>> choices) {
  std::vector<std::string> names;
  for (const auto& [name, value] : choices) {
    if (text == name) return value;
    names.emplace_back(name);
  }
  throw UsageError("expected " + join(names, " or "));
}

Size parse_size(const std::string& text) {
  constexpr int kMostPixels = 16384;
  const size_t cross = text.find('x');
  const int width = parse_integer(text.substr(0, cross), 1, kMostPixels);
  if (cross == std::string::npos) return {width, width};
  return {width, parse_integer(text.substr(cross + 1), 1, kMostPixels)};
}

// The library is the judge of its options, and what it refuses here is wrong usage.
void check_options(const Options& options) {
  try {
    detail::make_options(options);
  } catch (const Error& error) {
    if (error.code() != Status::kInvalidArgument) throw;
    throw UsageError(error.what());
  }
}

void add_model_options(CLI::App& command, std::string& model, Options& options) {
  command.add_option("MODEL", model, "The model's file")->required()->type_name("");
  add_value(command, "--threads", "N", "Threads to use (default: one for each big core)",
            [&](auto& text) { options.threads = parse_integer(text, 0, 1024); });
  add_value(command, "--backend", "B", "cpu (default), vulkan, nnapi, reference or auto",
            [&](auto& text) { options.backend = backend_from_name(text); });
  add_value(command, "--precision", "P", "The least to accept: f32 (default), f16 or bf16",
            [&](auto& text) { options.precision = precision_from_name(text); });
  command.add_flag("--strict", options.strict, "Fail where work would fall back to the CPU");
  add_value(command, "--data-folder", "DIR", "Where external weights are, if not beside the model",
            [&](auto& text) { options.data_folder = text; });
  command
      .add_option("--disable-optimization", options.disable_optimizations,
                  "Turn one off, to isolate a fault")
      ->type_name("NAME")
      ->allow_extra_args(false);
}

void add_photo_options(CLI::App& command, PhotoOptions& photo) {
  constexpr const char* kPerChannel = "one number, or three with commas between them";
  const auto add = [&](const char* name, const char* value_name, const char* help,
                       const std::function<void(const std::string&)>& take) {
    return add_value(command, name, value_name, help, take)->group("Photos");
  };
  CLI::Option* preset =
      add("--normalize", "PRESET", "imagenet (as torchvision) or caffe (BGR, less the mean)",
          [&](auto& text) { apply_preset(text, photo); });
  add("--range", "LOW,HIGH", "What black and white become (default: 0,1)", [&](auto& text) {
    photo.range = parse_numbers(text, {2}, "two numbers, such as 0,255 or -1,1");
  })->excludes(preset);
  add("--mean", "M[,M,M]", "Subtracted next, in the model's channel order", [&](auto& text) {
    photo.mean = parse_numbers(text, {1, 3}, kPerChannel);
  })->excludes(preset);
  add("--std", "S[,S,S]", "Divided by last", [&](auto& text) {
    photo.deviation = parse_numbers(text, {1, 3}, kPerChannel);
    for (const double value : photo.deviation) {
      if (value <= 0) throw UsageError("expected numbers above 0");
    }
  })->excludes(preset);
  command.add_flag_callback(
             "--bgr", [&] { photo.bgr = true; }, "Blue first, as in OpenCV")
      ->group("Photos");
  add("--fit", "HOW", "stretch (default), or crop to the centre", [&](auto& text) {
    photo.crop = parse_choice<bool>(text, {{"stretch", false}, {"crop", true}});
  });
  add("--crop-fraction", "F", "Crop, and keep this part of each side (torchvision: 0.875)",
      [&](auto& text) {
        photo.crop_fraction = parse_numbers(text, {1}, "one number")[0];
        if (*photo.crop_fraction < 0.01 || *photo.crop_fraction > 1) {
          throw UsageError("expected a number from 0.01 to 1");
        }
        if (!photo.crop.value_or(true)) throw UsageError("it contradicts --fit stretch");
        photo.crop = true;
      });
  add("--size", "WxH", "For a model that takes any size (default: the photo's)",
      [&](auto& text) { photo.size = parse_size(text); });
  add("--layout", "L", "nchw or nhwc, where the input's shape does not tell", [&](auto& text) {
    photo.channels_first = parse_choice<bool>(text, {{"nchw", true}, {"nhwc", false}});
  });
}

CLI::App* add_inspect(CLI::App& app, InspectArguments& arguments) {
  CLI::App* command =
      app.add_subcommand("inspect", "Show what a model takes, gives and needs from Twite");
  command->add_flag("--json", arguments.json, "Print JSON");
  command->add_flag("--placement", arguments.placement, "Compile it, and show what runs where");
  add_model_options(*command, arguments.model, arguments.options);
  return command;
}

CLI::App* add_run(CLI::App& app, RunArguments& arguments) {
  CLI::App* command = app.add_subcommand("run", "Run a model on arrays or photos");
  command
      ->add_option("-i,--input", arguments.inputs,
                   "A .npy array, a JPEG, PNG or BMP photo, or a fixed value")
      ->type_name("[NAME=]FILE")
      ->allow_extra_args(false);
  add_value(*command, "-o,--output", "DIR", "Write each output there as a .npy file",
            [&](auto& text) { arguments.output_folder = text; });
  CLI::Option* state =
      add_value(*command, "--state", "DIR", "Keep caches and other state there, from run to run",
                [&](auto& text) { arguments.state_folder = text; });
  const auto take_pairs = [&](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) arguments.pairs.push_back(parse_pair(text));
  };
  command
      ->add_option_function<std::vector<std::string>>("--carry", take_pairs,
                                                      "An output is that input's next value")
      ->type_name("INPUT=OUTPUT")
      ->allow_extra_args(false)
      ->needs(state);
  add_value(*command, "--seed", "N", "Make random operators repeatable",
            [&](auto& text) { arguments.options.seed = parse_seed(text); });
  add_value(*command, "--labels", "FILE", "The names of the classes, one to a line",
            [&](auto& text) { arguments.labels = text; });
  add_value(*command, "--top", "N", "How many classes to print (default: 5)",
            [&](auto& text) { arguments.top = parse_integer(text, 1, 1'000'000); });
  command->add_flag("--profile", arguments.profile, "Print the time of each step");
  add_model_options(*command, arguments.model, arguments.options);
  add_photo_options(*command, arguments.photo);
  return command;
}

void dispatch(int argc, char** argv) {
  CLI::App app("Twite opens a model file and runs it.", "twite");
  app.set_version_flag("--version", "twite " + version());
  app.require_subcommand(0, 1);
  InspectArguments inspect_arguments;
  RunArguments run_arguments;
  const CLI::App* inspect = add_inspect(app, inspect_arguments);
  const CLI::App* run = add_run(app, run_arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return;
  } catch (const CLI::ExtrasError& error) {
    const std::vector<std::string> extras = app.remaining(true);
    if (extras.empty() || extras[0].starts_with('-') || inspect->parsed()) {
      throw UsageError(error.what());
    }
    throw UsageError(run->parsed()
                         ? "unexpected " + quote(extras[0]) + ": an input goes after -i"
                         : "unknown command " + quote(extras[0]) + ": use inspect or run");
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }

  if (inspect->parsed()) {
    check_options(inspect_arguments.options);
    inspect_command(inspect_arguments);
  } else if (run->parsed()) {
    check_options(run_arguments.options);
    run_command(run_arguments);
  } else {
    throw UsageError("name a command: inspect or run");
  }
}

int report(const std::string& message, int status) {
  std::fflush(stdout);
  std::fprintf(stderr, "twite: %s\n", printable_lines(message).c_str());
  return status;
}

}  // namespace
}  // namespace twite::cli

int main(int argc, char** argv) {
  using namespace twite::cli;
  try {
    dispatch(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw Failure("cannot write to the standard output");
    }
    return 0;
  } catch (const UsageError& error) {
    return report(error.what() + std::string("\n  --help lists what is accepted"), kWrongUsage);
  } catch (const std::bad_alloc&) {
    return report("out of memory", kFailed);
  } catch (const std::exception& error) {
    return report(error.what(), kFailed);
  }
}
