// twite run: files in, and classes, a summary or files out.

#include <algorithm>
#include <filesystem>

#include "commands.h"
#include "detections.h"
#include "failure.h"
#include "input_files.h"
#include "labels.h"
#include "npy.h"
#include "placement.h"
#include "png.h"
#include "results.h"
#include "state_folder.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

constexpr size_t kDefaultTop = 5;
constexpr size_t kDefaultDetections = 10;

// What the command line can do about an input that the library refused.
std::string advice(const RunArguments& arguments, const Inputs& inputs,
                   const std::vector<Spec>& specs) {
  if (arguments.inputs.empty()) return "\n  pass each input as -i [NAME=]FILE";
  const bool any_size = specs.size() == 1 && std::ranges::count(specs[0].shape, -1) >= 2;
  if (any_size && inputs.has_photo) return "\n  --size WxH gives the photo another size";
  return "";
}

std::string heading(const TensorView& output) {
  const std::optional<Quantization> how = output.quantization();
  return output.name() + (": " + describe(output.dtype(), output.shape())) +
         (how ? " (" + describe(*how) + ")" : "");
}

void write_outputs(const Tensors& outputs, const ModelInfo& model, const std::string& folder) {
  const std::vector<std::string> files = write_npy_files(folder, outputs);
  for (size_t i = 0; i < files.size(); ++i) {
    const std::string path = (to_path(folder) / to_path(files[i])).string();
    print_line(heading(outputs[i]) + " written to " + path);
    const auto spec = std::ranges::find(model.outputs, outputs[i].name(), &Spec::name);
    if (spec == model.outputs.end() || !is_bgra(*spec)) continue;
    const std::string picture = to_path(path).replace_extension(to_path(".png")).string();
    write_png(picture, outputs[i]);
    print_line("  and as a picture to " + picture);
  }
}

// The names to show for an output's classes, which are none without --labels or the file's own. No
// value at all if the output is not to be shown as classes.
std::optional<Labels> class_names(const TensorView& output, const ModelInfo& model,
                                  bool only_output, const RunArguments& arguments,
                                  const Labels& labels) {
  const std::optional<size_t> classes = count_classes(output);
  if (!classes) return std::nullopt;
  if (arguments.labels) return fit_labels(labels, *classes);
  for (const Spec& spec : model.outputs) {
    if (spec.name != output.name() || spec.labels.empty() || spec.labels_name_values) continue;
    if (std::optional<Labels> own = fit_labels(spec.labels, *classes)) return own;
  }
  const bool classifier = only_output && (is_float(output.dtype()) || output.quantization()) &&
                          *classes == element_count(output);
  return arguments.top || classifier ? std::optional(Labels()) : std::nullopt;
}

[[noreturn]] void refuse_classes(const Tensors& outputs, const RunArguments& arguments,
                                 const Labels& labels) {
  std::string message = "--top needs an output of scores, such as [batch, classes]";
  if (arguments.labels) {
    message = format("%s lists %zu label%s, starting with %s, and no output has that many classes",
                     quote(*arguments.labels).c_str(), labels.size(), labels.size() > 1 ? "s" : "",
                     quote(labels.front().substr(0, 60)).c_str());
    message += "\n  the file needs one name on each line, and no heading";
  }
  for (const TensorView output : outputs) message += "\n  output " + printable(heading(output));
  throw Failure(message);
}

void print_outputs(const Tensors& outputs, const ModelInfo& model, const RunArguments& arguments,
                   const Labels& lines) {
  const bool classes_wanted = arguments.labels || arguments.top;
  if (arguments.output_folder && !classes_wanted) return;
  if (const std::optional<Detections> places = find_detections(model, outputs)) {
    print_detections(
        outputs, *places, arguments.top.value_or(kDefaultDetections),
        arguments.labels ? detector_labels(lines) : model.outputs[places->classes].labels);
    return;
  }
  const Labels labels = without_blanks(lines);
  std::vector<std::optional<Labels>> names;
  for (const TensorView output : outputs) {
    names.push_back(class_names(output, model, outputs.size() == 1, arguments, labels));
  }
  if (classes_wanted && std::ranges::none_of(names, [](auto& each) { return each.has_value(); })) {
    refuse_classes(outputs, arguments, labels);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    const std::optional<Labels>& shown = names[i];
    print_line(heading(outputs[i]));
    if (shown) {
      print_classes(outputs[i], count_classes(outputs[i]).value_or(1),
                    arguments.top.value_or(kDefaultTop), *shown);
    } else {
      print_summary(outputs[i]);
    }
  }
}

}  // namespace

void run_command(const RunArguments& arguments) {
  const Labels labels = arguments.labels ? read_label_lines(*arguments.labels) : Labels();
  const Model model = arguments.model.load(arguments.options);
  std::vector<Spec> specs = model.inputs();
  std::optional<State> state;
  Tensors before;
  RunOptions options;
  if (arguments.state_folder) {
    options.set_state(state.emplace(model.new_state(arguments.pairs)));
    before = load_state(*arguments.state_folder, *state);
    for (const Spec& held : state->specs()) {
      std::erase_if(specs, [&](const Spec& spec) { return spec.name == held.name; });
    }
  }
  const Inputs inputs = read_inputs(arguments.inputs, arguments.photo, model.info(), specs);
  for (const std::string& note : inputs.notes) print_line(note);

  Tensors outputs;
  try {
    model.run(inputs.tensors, outputs, options);
  } catch (const Error& error) {
    if (error.code() != Status::kInvalidInput) throw;
    throw Failure(error.what() + advice(arguments, inputs, specs));
  }
  warn_of_fallback(model.placement(), arguments.options);
  if (arguments.output_folder) write_outputs(outputs, model.info(), *arguments.output_folder);
  print_outputs(outputs, model.info(), arguments, labels);
  if (state && arguments.state_folder) save_state(*arguments.state_folder, *state);
  // A second run, so that the times leave out first touches of memory and the start of threads.
  if (!arguments.profile) return;
  model.await_backend();
  if (state) {
    state->reset();
    state->set(before);
  }
  print_report(model.profile(inputs.tensors, outputs, nullptr, state ? &*state : nullptr));
}

}  // namespace twite::cli
