#include "data/dataset.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "data/compressed.h"
#include "data/readers.h"
#include "failure.h"
#include "files.h"
#include "npy.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

bool is_array_file(std::string_view bytes) { return is_idx(bytes) || is_npy(bytes); }

// Says what a file is that no reader takes, and is null for the others.
const char* why_not_data(std::string_view bytes) {
  if (bytes.empty()) return "the file is empty";
  if (is_gzip(bytes) || is_zip(bytes) || is_array_file(bytes)) return nullptr;
  if (bytes.starts_with("version https://git-lfs")) return "it is a Git LFS pointer: git lfs pull";
  if (bytes.starts_with("\xD0\xCF\x11\xE0")) return "it is a spreadsheet: save it as CSV";
  if (bytes.starts_with("PAR1")) return "it is a Parquet file: save it as CSV or .npz";
  if (bytes.starts_with('\x80')) return "it is a pickle, which is never loaded: use numpy.savez";
  if (is_table(bytes)) return nullptr;
  if (photo_format(bytes)) return "it is one photo: pass a folder with a subfolder for each class";
  return "it is not a CSV, .npz, .npy or idx file, nor a folder of photos";
}

std::string read_unpacked(const std::string& path) {
  std::string bytes = read_file(path, [](auto start) { return why_not_data(start) == nullptr; });
  if (is_gzip(bytes)) bytes = about_file(path, [&] { return gunzip(bytes); });
  if (const char* reason = why_not_data(bytes)) throw Failure(quote(path) + ": " + reason);
  return bytes;
}

Array parse_array_file(const std::string& path, std::string bytes) {
  return about_file(path, [&] {
    if (!is_array_file(bytes)) throw Failure("it is not an idx or .npy file");
    return is_npy(bytes) ? parse_npy(std::move(bytes)) : parse_idx(std::move(bytes));
  });
}

// train-images-idx3-ubyte goes with train-labels-idx1-ubyte, and either may be gzipped.
std::string find_labels_file(const std::string& images) {
  std::filesystem::path path = to_path(images);
  std::string name = path.filename().string();
  const auto replace = [&](std::string_view from, std::string_view to) {
    const size_t at = name.rfind(from);
    if (at != std::string::npos) name.replace(at, from.size(), to);
    return at != std::string::npos;
  };
  if (!replace("images", "labels")) {
    throw Failure(quote(images) + " holds one array: pass the file of examples, which MNIST " +
                  "calls images, and name that of their labels with --target FILE");
  }
  replace("idx3", "idx1");
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  for (const std::string& each : {name, name + ".gz"}) {
    std::error_code error;
    path.replace_filename(to_path(each));
    if (std::filesystem::is_regular_file(path, error)) return path.string();
  }
  throw Failure("the labels for " + quote(images) + " are not beside it, as " + quote(name) +
                ": put them there, or name their file with --target FILE");
}

Dataset read_array_files(const std::string& path, std::string bytes, const DataOptions& options) {
  Dataset data{.kind = DataKind::kArray, .path = path};
  data.inputs.push_back(parse_array_file(path, std::move(bytes)));
  if (!options.has_targets) return data;
  const std::string labels = options.targets.empty() ? find_labels_file(path) : options.targets[0];
  data.targets = parse_array_file(labels, read_unpacked(labels));
  data.files.push_back(labels);
  data.notes.push_back("targets from " + quote(labels));
  return data;
}

Datasets read_any(const std::string& path, const std::vector<Spec>& inputs,
                  const std::string& output, const DataOptions& options) {
  std::error_code error;
  const bool photos = std::filesystem::is_directory(to_path(path), error) ||
                      (!options.has_targets && is_meant_as_photo(path));
  std::string bytes = photos ? "" : read_unpacked(path);
  const bool table = !photos && !is_zip(bytes) && !is_array_file(bytes);
  if (!table && (!options.columns.empty() || !options.ignored.empty() || options.header_row ||
                 options.decimal_mark || options.targets.size() > (photos ? 0U : 1U))) {
    throw UsageError("the options for tables would do nothing: " + quote(path) + " is not one");
  }
  if (is_zip(bytes)) return read_npz(path, bytes, inputs, output, options);
  if (inputs.size() != 1) {
    throw Failure(
        format("the model has %zu inputs, and %s holds one: save a .npz file with an "
               "array for each",
               inputs.size(), quote(path).c_str()));
  }
  if (photos) return {read_photo_folder(path, inputs[0], options)};
  if (table) return {read_table(path, std::move(bytes), options)};
  return {read_array_files(path, std::move(bytes), options)};
}

// Without a sign or a leading zero, and so the only spelling of its number.
bool is_class_number(const std::string& text) {
  constexpr size_t kMostDigits = 9;
  return !text.empty() && text.size() <= kMostDigits && (text[0] != '0' || text.size() == 1) &&
         text.find_first_not_of("0123456789") == std::string::npos;
}

}  // namespace

std::string Dataset::locate(size_t example) const {
  if (rows.empty()) return quote(path) + format(", example %zu (counting from 0)", example);
  return quote(path) + format(", row %zu", rows[example]);
}

void Dataset::set_text_targets(const std::vector<std::string>& texts, bool keep_names) {
  const bool numbers = !keep_names && std::ranges::all_of(texts, is_class_number);
  std::map<std::string, int64_t> places;
  for (const std::string& text : texts) places[text] = 0;
  for (auto& [name, place] : places) {
    place = numbers ? std::stoll(name) : static_cast<int64_t>(classes.size());
    if (!numbers) classes.push_back(name);
  }
  std::vector<int64_t> values;
  for (const std::string& text : texts) values.push_back(places[text]);
  targets = make_array(values, {static_cast<int64_t>(values.size())});
}

Datasets read_data(const std::string& path, const std::vector<Spec>& inputs,
                   const std::string& output, const DataOptions& options) {
  Datasets data = read_any(path, inputs, output, options);
  data.training.files.push_back(path);
  return data;
}

void check_photo_options(const Dataset& data, const PhotoOptions& options) {
  PhotoOptions framing = options;
  framing.range = framing.mean = framing.deviation = {};
  if (data.kind != DataKind::kPhotos && framing != PhotoOptions()) {
    throw UsageError("of the options for photos, only --range, --mean and --std apply to " +
                     quote(data.path));
  }
}

void with_notes(const Dataset& data, const std::function<void()>& work) {
  try {
    work();
  } catch (const Failure& failure) {
    std::string message = failure.what();
    for (const std::string& note : data.notes) message += "\n  " + note;
    throw Failure(message);
  }
}

}  // namespace twite::cli
