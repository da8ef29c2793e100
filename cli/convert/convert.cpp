// twite convert: a model of any format in, and an ONNX file out.

#include "convert/convert.h"

#include <algorithm>

#include "destination.h"
#include "failure.h"
#include "input_files.h"
#include "interrupts.h"
#include "signature.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

bool holds_onnx(const std::string& path) {
  try {
    return inspect(path).format == "onnx";
  } catch (const Error&) {
    return false;
  }
}

// A model may read files that the command line does not name, such as those of its weights.
void check_converted_path(const ConvertArguments& arguments) {
  const std::string& output = arguments.output;
  check_writable(output);
  check_apart(output, arguments.model.files());
  std::error_code error;
  const bool is_empty = std::filesystem::file_size(to_path(output), error) == 0 || error;
  if (is_empty || lower_case(output).ends_with(".onnx") || holds_onnx(output)) return;
  throw Failure("writing " + quote(output) +
                " would replace a file that is not ONNX: remove it, or choose another name");
}

std::string advice_on_refusal(const std::string& message) {
  if (message.find("as constants") != std::string::npos) return "\n  --constant NAME=VALUE does so";
  if (message.find("fixed sizes") == std::string::npos) return "";
  return "\n  --shape NAME=1x3x224x224 fixes those of an input";
}

// A state would compile a decoder for its caches, which can take long.
std::vector<std::string> buffers_of(const Model& model) {
  std::vector<std::string> names;
  const auto is_cache = [](const Spec& input) {
    return input.name.find("past") != input.name.npos;
  };
  if (std::ranges::any_of(model.inputs(), is_cache)) return names;
  const State state = model.new_state();
  for (const Spec& held : state.specs()) {
    if (held.name != "random_stream") names.push_back(quote(held.name));
  }
  return names;
}

// What the file lacks, or has otherwise than its source.
void print_changes(const Model& source, const Model& written) {
  const ModelInfo& info = source.info();
  std::vector<std::string> names;
  const auto note = [&](const std::string& before, const std::string& after) {
    if (!names.empty()) print_line("note: " + before + abridge(std::exchange(names, {})) + after);
  };
  for (const std::string& signature : info.signatures) {
    if (signature != info.signature) names.push_back(quote(signature));
  }
  note("this is " + quote(info.signature) + "; --signature converts ", "");
  for (const Spec& input : info.inputs) {
    if (input.optional) names.push_back(quote(input.name));
  }
  note("the inputs that are unused or were fixed at export are left out: ", "");
  for (const auto& file : info.attached_files) names.push_back(quote(file.name));
  note("attached files are left out, though labels are kept: ", "");
  names = buffers_of(written);
  note("the state is ", "; in another runtime, pass each output NAME.next as the next call's NAME");
}

}  // namespace

void convert_command(const ConvertArguments& arguments) {
  check_converted_path(arguments);
  Options options = arguments.options;
  options.lazy = true;
  const Model model = arguments.model.load(options);
  const Inputs constants = read_inputs(arguments.constants, {}, model.info(), model.inputs());
  ExportOptions choices = arguments.choices;
  choices.constants = &constants.tensors;
  choices.cancel_token = &catch_interrupts();
  try {
    model.export_to(arguments.output, choices);
  } catch (const Error& error) {
    throw Failure(error.what() + advice_on_refusal(error.what()));
  }

  Options plain;
  plain.lazy = true;
  const Model written = Model::load(arguments.output, plain);
  std::error_code error;
  const uint64_t bytes = std::filesystem::file_size(to_path(arguments.output), error);
  // A file that is smaller than its weights has them elsewhere.
  const bool has_data = bytes < written.info().parameter_bytes;
  print_line("wrote " + quote(arguments.output) +
             (has_data ? " and its weights " + quote(arguments.output + ".data") : "") + " from " +
             model.info().format + ": " + written.info().format_version);
  print_line("inputs");
  print_table(spec_tree(written.inputs()));
  print_line("outputs");
  print_table(spec_tree(written.outputs()));
  print_changes(model, written);
}

}  // namespace twite::cli
