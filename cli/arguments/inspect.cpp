#include "arguments/parsing.h"
#include "commands.h"

namespace twite::cli {

Command add_inspect(CLI::App& app) {
  const auto held = std::make_shared<InspectArguments>();
  InspectArguments& arguments = *held;
  CLI::App* command =
      app.add_subcommand("inspect", "Show what a model takes, gives and needs from Twite");
  command->add_flag("--json", arguments.json, "Print JSON");
  command->add_flag("--placement", arguments.placement,
                    "Compile it, and show what runs where, as --backend does too");
  add_model_options(*command, arguments.model, arguments.options)->required();
  const auto run = [held, command] {
    held->placement = held->placement || command->count("--backend") > 0;
    check_options(held->options);
    inspect_command(*held);
  };
  return {command, run};
}

}  // namespace twite::cli
