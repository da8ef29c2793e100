#include "convert/convert.h"

#include "arguments/parsing.h"

namespace twite::cli {

Command add_convert(CLI::App& app) {
  const auto held = std::make_shared<ConvertArguments>();
  ConvertArguments& arguments = *held;
  ExportOptions& choices = arguments.choices;
  CLI::App* command = app.add_subcommand("convert", "Write a model of any format as ONNX");
  add_value(*command, "-o,--output", "OUT.onnx", "Where to write it",
            [&](auto& text) { arguments.output = text; });
  add_shapes(*command, "Fix the shape of an input", choices.shapes);
  add_list(*command, "--constant", "NAME=VALUE", "Make an input a constant: a number, or a .npy",
           arguments.constants);
  command->add_flag_callback(
      "--drop-state", [&] { choices.keep_state = false; },
      "Leave out the inputs and outputs for the model's buffers");
  command->add_flag("--external-data", choices.external_data,
                    "Put the weights in OUT.onnx.data, as past 2 GB");
  add_file_options(*command, arguments.model, arguments.options)->required();
  const auto run = [held] {
    if (held->output.empty()) throw UsageError("name the result, with -o OUT.onnx");
    check_options(held->options);
    convert_command(*held);
  };
  return {command, run, "the result goes after -o"};
}

}  // namespace twite::cli
