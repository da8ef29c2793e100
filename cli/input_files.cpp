#include "input_files.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "failure.h"
#include "files.h"
#include "npy.h"
#include "signature.h"
#include "sound.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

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
  about_file(file.path, [&] {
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
  });
  inputs.tensors.set(file.name, array.dtype, array.shape, array.bytes.data(), array.bytes.size());
}

}  // namespace

Inputs read_inputs(const std::vector<std::string>& arguments, const PhotoOptions& photo,
                   const ModelInfo& model, const std::vector<Spec>& specs) {
  Inputs inputs;
  std::set<std::string> names;
  bool all_known = true;
  for (const std::string& argument : arguments) {
    const InputFile file = split_argument(argument, specs);
    if (!names.insert(file.name).second) {
      throw UsageError("input " + quote(file.name) +
                       " was given twice: a run takes one file for it");
    }
    all_known = all_known && file.spec != nullptr;
    add_input(file, model, photo, inputs);
  }
  if (all_known && !names.empty() && !inputs.has_photo && photo != PhotoOptions()) {
    throw UsageError("the options for photos would do nothing: a .npy array is used as it is");
  }
  return inputs;
}

}  // namespace twite::cli
