#include "quantize/quantize.h"

#include "arguments/parsing.h"

namespace twite::cli {
namespace {

void add_method_options(CLI::App& command, QuantizeArguments& arguments) {
  QuantizerOptions& quantizer = arguments.quantizer;
  command.option_defaults()->group("How");
  add_value(command, "--mode", "M", "dynamic (default), static, int4 or int8_weights",
            [&](auto& text) {
              quantizer.mode = quantizer_mode_from_name(text);
              arguments.mode = text;
            });
  add_list(command, "--exclude", "PATTERN",
           "Nodes or weights to leave in float, such as '*/head/*'", quantizer.exclude);
  add_value(command, "--block-size", "N", "Weights to a scale (default: 32 for int4, and else 128)",
            [&](auto& text) { quantizer.block_size = parse_integer(text, 1, 1 << 30); });
  add_value(command, "--ranges", "HOW", "For static: mse (default), or minmax to clip nothing",
            [&](auto& text) { quantizer.ranges = range_method_from_name(text); });
  command.add_flag("--reduce-range", quantizer.reduce_range,
                   "7-bit weights, for ONNX Runtime on x86 without VNNI");
}

void add_sample_options(CLI::App& command, QuantizeArguments& arguments) {
  command.option_defaults()->group("Data");
  add_list(command, "--data", "FILE", "A CSV, .npz, .npy or idx file, a photo, or a folder of them",
           arguments.data);
  add_value(command, "--examples", "N", "The most to use, evenly spaced (default: 500)",
            [&](auto& text) { arguments.most_examples = parse_integer(text, 1, 1'000'000'000); });
  add_table_options(command, arguments.data_options);
}

void check_flags(const QuantizeArguments& arguments) {
  if (arguments.output.empty()) throw UsageError("name the result, with -o OUT.onnx");
  check_options(arguments.options);
  check_options(arguments.quantizer);
  if (!arguments.data.empty()) return;
  if (arguments.quantizer.mode == QuantizerMode::kStatic) {
    throw UsageError(
        "--mode static needs calibration data: name examples of what the model will "
        "see, with --data FILE");
  }
  if (arguments.data_options != DataOptions()) {
    throw UsageError("the options for tables and photos would do nothing without --data");
  }
}

}  // namespace

Command add_quantize(CLI::App& app) {
  const auto held = std::make_shared<QuantizeArguments>();
  QuantizeArguments& arguments = *held;
  CLI::App* command = app.add_subcommand("quantize", "Write a model with 8-bit or 4-bit weights");
  add_value(*command, "-o,--output", "OUT.onnx", "Where to write the quantized model",
            [&](auto& text) { arguments.output = text; });
  command->add_flag("--layers", arguments.list_layers, "List each layer, by its name");
  command->add_flag("--json", arguments.json, "Print the report as JSON");
  add_model_options(*command, arguments.model, arguments.options)->required();
  add_method_options(*command, arguments);
  add_sample_options(*command, arguments);
  add_photo_options(*command, arguments.data_options.photo);
  const auto run = [held] {
    check_flags(*held);
    quantize_command(*held);
  };
  return {command, run, "each file or folder of examples goes after a --data"};
}

}  // namespace twite::cli
