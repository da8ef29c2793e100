#include "arguments/parsing.h"
#include "commands.h"

namespace twite::cli {
namespace {

StatePair parse_pair(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos)
    throw UsageError("--carry " + quote(text) + ": expected INPUT=OUTPUT");
  return {text.substr(0, equals), text.substr(equals + 1)};
}

}  // namespace

Command add_run(CLI::App& app) {
  const auto held = std::make_shared<RunArguments>();
  RunArguments& arguments = *held;
  CLI::App* command = app.add_subcommand("run", "Run a model on arrays, photos or sounds");
  add_list(*command, "-i,--input", "[NAME=]FILE",
           "A .npy array, a JPEG, PNG or BMP photo, a WAV file, or one value", arguments.inputs);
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
  add_value(*command, "--labels", "FILE",
            "The names of the classes, one to a line (default: the model's own)",
            [&](auto& text) { arguments.labels = text; });
  add_value(*command, "--top", "N", "How many classes to print (default: 5)",
            [&](auto& text) { arguments.top = parse_integer(text, 1, 1'000'000); });
  command->add_flag("--profile", arguments.profile, "Print the time of each step");
  add_model_options(*command, arguments.model, arguments.options)->required();
  add_photo_options(*command, arguments.photo);
  const auto run = [held] {
    check_options(held->options);
    run_command(*held);
  };
  return {command, run, "an input goes after -i"};
}

}  // namespace twite::cli
