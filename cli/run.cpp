// twite run: files in, and classes, a summary or files out.

#include <algorithm>
#include <filesystem>
#include <set>

#include "commands.h"
#include "detections.h"
#include "failure.h"
#include "files.h"
#include "labels.h"
#include "npy.h"
#include "placement.h"
#include "results.h"
#include "signature.h"
#include "sound.h"
#include "state_folder.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

constexpr size_t kDefaultTop = 5;
constexpr size_t kDefaultDetections = 10;

// ---- Inputs ------------------------------------------------------------------------------------

struct InputFile {
  std::string name;
  std::string path;
  const Spec* spec = nullptr;  // Null if the model has no such input, which the library will say.
};

// Names and paths may both hold '=', so the model and the file system decide where to split.
InputFile split_argument(const std::string& argument, const std::vector<Spec>& specs) {
  const Spec* named = nullptr;
  size_t taken = 0;
  for (const auto member : {&Spec::name, &Spec::alias}) {
    for (const Spec& spec : specs) {
      const std::string start = spec.*member + '=';
      if (start.size() <= std::max<size_t>(taken, 1) || !argument.starts_with(start)) continue;
      named = &spec;
      taken = start.size();
    }
  }
  if (named) return {named->name, argument.substr(taken), named};

  const size_t equals = argument.find('=');
  std::error_code error;
  if (equals != std::string::npos && !std::filesystem::exists(to_path(argument), error)) {
    return {argument.substr(0, equals), argument.substr(equals + 1)};
  }
  const auto is_lone = [&](const Spec& spec) { return specs.size() == 1 || !spec.optional; };
  if (std::ranges::count_if(specs, is_lone) == 1) {
    const Spec& lone = *std::ranges::find_if(specs, is_lone);
    return {lone.name, argument, &lone};
  }
  std::vector<std::string> names;
  names.reserve(specs.size());
  for (const Spec& spec : specs) names.push_back(quote(spec.name));
  if (names.empty()) throw Failure("the model has no inputs: leave out -i");
  throw Failure("say which input " + quote(argument) + " is, as -i NAME=FILE: the model takes " +
                join(names, ", "));
}

bool is_input(std::string_view bytes) {
  return is_npy(bytes) || is_wav(bytes) || photo_format(bytes) != nullptr;
}

const char* why_not_input(std::string_view bytes) {
  const std::string_view brand = bytes.substr(std::min<size_t>(bytes.size(), 4));
  if (bytes.empty()) return "the file is empty";
  if (bytes.starts_with("PK")) return "it is a zip archive, as .npz is: pass one .npy per input";
  if (bytes.starts_with('\x80')) return "it is a pickle, which is never loaded: use numpy.save";
  if (bytes.starts_with("GIF8") || bytes.starts_with("II*") || brand.starts_with("ftyp") ||
      brand.find("WEBP") == 4) {
    return "it is a GIF, TIFF, WebP, HEIC or video file: convert it to JPEG, PNG or BMP";
  }
  if (bytes.starts_with("ID3") || bytes.starts_with("OggS") || bytes.starts_with("fLaC")) {
    return "it is an MP3, Ogg or FLAC file: convert it to WAV";
  }
  return "it is not a .npy array, nor a JPEG, PNG or BMP photo, nor a WAV file";
}

struct Inputs {
  Tensors tensors;
  std::vector<std::string> notes;  // How each photo and sound was prepared.
  bool has_photo = false;
};

// TFLite files can say how to normalize, so it is worth telling when one does not.
std::optional<std::string> assumption(const Spec& input, const ModelInfo& model) {
  if (!input.quantization && !(model.format == "tflite" && is_float(input.dtype))) return {};
  return std::string("  that range is assumed, as the model's file gives none") +
         (bits_of(input.dtype) == 8 ? ": it is all that the bytes can hold" : "") +
         "; --range, --mean and --std change it";
}

// Nothing in such a file tells whether its bytes have a sign.
bool may_be_dump(const Photo& photo, const Array& input) {
  const auto has = [&](int size) { return std::ranges::count(input.shape, size) > 0; };
  return input.dtype == DType::kInt8 && std::string_view(photo.format) == "BMP" &&
         has(photo.stored.width) && has(photo.stored.height);
}

void add_input(const InputFile& file, const ModelInfo& model, const PhotoOptions& options,
               Inputs& inputs) {
  if (file.spec && file.spec->fixed) {
    set_fixed_value(*file.spec, file.path, inputs.tensors);
    return;
  }
  std::error_code error;
  if (file.spec && !std::filesystem::is_regular_file(to_path(file.path), error) &&
      set_scalar(*file.spec, file.path, inputs.tensors)) {
    return;
  }
  std::string bytes = read_file(file.path, is_input);
  Array array{DType::kUint8, {0}, {}};
  const auto note = [&](const std::string& steps) {
    inputs.notes.push_back(file.name + ": " + describe(array.dtype, array.shape) + " from a " +
                           steps);
  };
  try {
    if (!is_input(bytes)) throw Failure(why_not_input(bytes));
    if (is_npy(bytes)) {
      array = parse_npy(std::move(bytes));
    } else if (file.spec && is_wav(bytes)) {
      PreparedSound sound = prepare_sound(bytes, *file.spec, find_sample_rate(model));
      array = std::move(sound.array);
      note(sound.steps);
    } else if (file.spec) {
      const Photo decoded = decode_photo(bytes, options.signed_levels);
      PreparedPhoto photo = prepare_photo(decoded, *file.spec, options);
      array = std::move(photo.array);
      note(photo.steps);
      inputs.has_photo = true;
      if (const auto more = assumption(*file.spec, model); more && photo.assumed) {
        inputs.notes.push_back(*more);
      }
      if (!options.signed_levels && may_be_dump(decoded, array)) {
        inputs.notes.emplace_back(
            "  if this BMP holds the input's int8 values, as TFLite Micro's samples do, pass "
            "--signed-pixels");
      }
    }
  } catch (const Failure& failure) {
    throw Failure(quote(file.path) + ": " + failure.what());
  }
  inputs.tensors.set(file.name, array.dtype, array.shape, array.bytes.data(), array.bytes.size());
}

Inputs read_inputs(const RunArguments& arguments, const ModelInfo& model,
                   const std::vector<Spec>& specs) {
  Inputs inputs;
  std::set<std::string> names;
  bool all_known = true;
  for (const std::string& argument : arguments.inputs) {
    const InputFile file = split_argument(argument, specs);
    if (!names.insert(file.name).second) {
      throw UsageError("input " + quote(file.name) +
                       " was given twice: a run takes one file for it");
    }
    all_known = all_known && file.spec != nullptr;
    add_input(file, model, arguments.photo, inputs);
  }
  if (all_known && !names.empty() && !inputs.has_photo && arguments.photo != PhotoOptions()) {
    throw UsageError("the options for photos would do nothing: a .npy array is used as it is");
  }
  return inputs;
}

// What the command line can do about an input that the library refused.
std::string advice(const RunArguments& arguments, const Inputs& inputs,
                   const std::vector<Spec>& specs) {
  if (arguments.inputs.empty()) return "\n  pass each input as -i [NAME=]FILE";
  const bool any_size = specs.size() == 1 && std::ranges::count(specs[0].shape, -1) >= 2;
  if (any_size && inputs.has_photo) return "\n  --size WxH gives the photo another size";
  return "";
}

// ---- Outputs -----------------------------------------------------------------------------------

std::string heading(const TensorView& output) {
  const std::optional<Quantization> how = output.quantization();
  return output.name() + (": " + describe(output.dtype(), output.shape())) +
         (how ? " (" + describe(*how) + ")" : "");
}

void write_outputs(const Tensors& outputs, const std::string& folder) {
  std::vector<std::string> names;
  for (const TensorView output : outputs) names.emplace_back(output.name());
  const std::vector<std::string> files = safe_file_names(names);
  create_folder(folder);
  for (size_t i = 0; i < files.size(); ++i) {
    const std::string path = (to_path(folder) / to_path(files[i] + ".npy")).string();
    write_npy(path, outputs[i]);
    print_line(heading(outputs[i]) + " written to " + path);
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
  const Model model = Model::load(arguments.model, arguments.options);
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
  const Inputs inputs = read_inputs(arguments, model.info(), specs);
  for (const std::string& note : inputs.notes) print_line(note);

  Tensors outputs;
  try {
    model.run(inputs.tensors, outputs, options);
  } catch (const Error& error) {
    if (error.code() != Status::kInvalidInput) throw;
    throw Failure(error.what() + advice(arguments, inputs, specs));
  }
  warn_of_fallback(model.placement());
  if (arguments.output_folder) write_outputs(outputs, *arguments.output_folder);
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
