#include "arguments/parsing.h"

#include <charconv>
#include <cmath>
#include <cstdlib>

namespace twite::cli {
namespace {

Size parse_size(const std::string& text) {
  constexpr int kMostPixels = 16384;
  const size_t cross = text.find('x');
  const int width = parse_integer(text.substr(0, cross), 1, kMostPixels);
  if (cross == std::string::npos) return {width, width};
  return {width, parse_integer(text.substr(cross + 1), 1, kMostPixels)};
}

// A name may hold '=', and sizes never do. People also write them as Python prints them.
std::pair<std::string, std::vector<int64_t>> parse_named_shape(const std::string& text) {
  const size_t equals = text.rfind('=');
  std::string sizes = clean_name(text.substr(equals + 1));
  if (sizes.size() >= 2 && ((sizes.front() == '[' && sizes.back() == ']') ||
                            (sizes.front() == '(' && sizes.back() == ')'))) {
    sizes = sizes.substr(1, sizes.size() - 2);
  }
  std::ranges::replace(sizes, 'X', 'x');
  const char separator = sizes.find('x') == std::string::npos ? ',' : 'x';
  std::vector<int64_t> shape;
  try {
    for (const std::string& size : split(sizes, separator)) {
      shape.push_back(parse_integer(clean_name(size), 0, INT32_MAX));
    }
  } catch (const UsageError&) {
    shape.clear();
  }
  if (shape.empty()) {
    throw UsageError("--shape " + quote(text) + ": expected sizes such as NAME=1x3x224x224");
  }
  return {equals == std::string::npos ? "" : text.substr(0, equals), shape};
}

uint64_t parse_unsigned(const std::string& text) {
  uint64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end) throw UsageError("expected a whole number, 0 or more");
  return number;
}

void take_limit(const std::string& text) {
  const size_t equals = text.find('=');
  try {
    if (equals == std::string::npos) throw UsageError("expected NAME=N, such as nodes=1000000");
    set_limit(limit_from_name(text.substr(0, equals)), parse_unsigned(text.substr(equals + 1)));
  } catch (const std::runtime_error& error) {
    throw UsageError("--limit " + quote(text) + ": " + error.what());
  }
}

}  // namespace

CLI::Option* add_value(CLI::App& command, const std::string& name, const std::string& value_name,
                       const std::string& help, const Take& take) {
  const auto checked = [name, take](const std::string& text) {
    try {
      take(text);
    } catch (const std::runtime_error& error) {
      throw UsageError(name + " " + quote(text) + ": " + error.what());
    }
  };
  return command.add_option_function<std::string>(name, checked, help)->type_name(value_name);
}

CLI::Option* add_list(CLI::App& command, const std::string& name, const std::string& value_name,
                      const std::string& help, std::vector<std::string>& values) {
  return command.add_option(name, values, help)->type_name(value_name)->allow_extra_args(false);
}

void add_shapes(CLI::App& command, const std::string& help,
                std::vector<std::pair<std::string, std::vector<int64_t>>>& shapes) {
  const auto take = [&shapes](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      auto named = parse_named_shape(text);
      if (std::ranges::any_of(shapes, [&](auto& other) { return other.first == named.first; })) {
        throw UsageError("--shape " + quote(text) + ": that input has a shape already");
      }
      shapes.push_back(std::move(named));
    }
  };
  command.add_option_function<std::vector<std::string>>("--shape", take, help)
      ->type_name("[NAME=]1x3x224x224")
      ->allow_extra_args(false);
}

uint64_t parse_seed(const std::string& text) { return parse_unsigned(text); }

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

double parse_seconds(const std::string& text) {
  constexpr const char* kExpected = "a number of seconds above 0";
  const double seconds = parse_numbers(text, {1}, kExpected)[0];
  if (seconds <= 0) throw UsageError(std::string("expected ") + kExpected);
  return seconds;
}

Optimizer parse_optimizer(const std::string& text) {
  return parse_choice<Optimizer>(text, {{"adam", Adam()}, {"adamw", AdamW()}, {"sgd", Sgd()}});
}

void check_photo_inputs(const std::vector<std::string>& inputs, const PhotoOptions& photo) {
  if (inputs.empty() && photo != PhotoOptions()) {
    throw UsageError("the options for photos would do nothing without -i");
  }
}

CLI::Option* add_driver_timeout(CLI::App& command, std::optional<double>& seconds) {
  return add_value(command, "--driver-timeout", "SECONDS",
                   "How long to wait for an accelerator's driver (default: 30)",
                   [&](auto& text) { seconds = parse_seconds(text); });
}

CLI::Option* add_file_options(CLI::App& command, ModelPaths& model, Options& options) {
  add_value(command, "--signature", "NAME", "A signature or a method, if not the default",
            [&](auto& text) { options.signature = text; });
  add_value(command, "--data-folder", "DIR", "Where external weights are, if not beside the model",
            [&](auto& text) { options.data_folder = text; });
  command
      .add_option_function<std::vector<std::string>>(
          "--limit", [](const auto& texts) { std::ranges::for_each(texts, take_limit); },
          "Raise or lower a limit, such as memory, nodes or loop_trips")
      ->type_name("NAME=N")
      ->allow_extra_args(false);
  CLI::Option* first =
      command.add_option("MODEL", model.first, "The model's file, or a Caffe2 model's folder");
  const auto take_net = [&](const std::string& path) {
    model.second = path;
    if (!model.may_be_pair()) throw StrayArgument(path);
  };
  command
      .add_option_function<std::string>("NET", take_net, "If MODEL is a Caffe2 net, the other one")
      ->type_name("");
  return first->type_name("");
}

CLI::Option* add_model_options(CLI::App& command, ModelPaths& model, Options& options) {
  add_value(command, "--threads", "N", "Threads to use (default: one for each big core)",
            [&](auto& text) { options.threads = parse_integer(text, 0, 1024); });
  add_value(command, "--backend", "B", "cpu (default), vulkan, nnapi, reference or auto",
            [&](auto& text) { options.backend = backend_from_name(text); });
  add_value(command, "--precision", "P", "The least to accept: f32 (default), f16 or bf16",
            [&](auto& text) { options.precision = precision_from_name(text); });
  command.add_flag("--strict", options.strict, "Fail where work would fall back to the CPU");
  add_value(command, "--device", "NAME",
            "A part of an accelerator's name; `twite doctor` lists them",
            [&](auto& text) { options.device = text; });
  add_value(command, "--cache-folder", "DIR",
            "For compiled shaders and auto's choices; \"\" for none",
            [&](auto& text) { options.cache_folder = text; });
  add_driver_timeout(command, options.driver_timeout);
  add_list(command, "--disable-optimization", "NAME", "Turn one off, to isolate a fault",
           options.disable_optimizations);
  return add_file_options(command, model, options);
}

void add_table_options(CLI::App& command, DataOptions& data) {
  add_list(command, "--columns", "NAME,...", "The inputs, in order (default: all other columns)",
           data.columns);
  add_list(command, "--ignore", "NAME,...", "Columns to leave out", data.ignored);
  add_value(command, "--header-row", "N", "Where the columns' names are, or 0 for nowhere",
            [&](auto& text) { data.header_row = parse_integer(text, 0, 1'000'000'000); });
  add_value(command, "--decimal", "MARK", "point or comma, where the numbers do not show it",
            [&](auto& text) {
              data.decimal_mark = parse_choice<char>(text, {{"point", '.'}, {"comma", ','}});
            });
}

void add_photo_options(CLI::App& command, PhotoOptions& photo) {
  constexpr const char* kPerChannel = "one number, or three with commas between them";
  const auto add = [&](const char* name, const char* value_name, const char* help,
                       const Take& take) {
    return add_value(command, name, value_name, help, take)->group("Photos");
  };
  CLI::Option* preset =
      add("--normalize", "PRESET", "imagenet (as torchvision) or caffe (BGR, less the mean)",
          [&](auto& text) { apply_preset(text, photo); });
  add("--range", "LOW,HIGH", "What black and white become (default: the file's, or 0,1)",
      [&](auto& text) {
        photo.range = parse_numbers(text, {2}, "two numbers, such as 0,255 or -1,1");
      })
      ->excludes(preset);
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
  command
      .add_flag("--signed-pixels", photo.signed_levels, "The file holds int8, with -128 for black")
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

}  // namespace twite::cli
