// Examples as their files hold them, before anything is made to fit a model.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "array.h"
#include "labels.h"
#include "photo.h"

namespace twite::cli {

// What the command line said about the data. Whatever is empty here takes its default.
struct DataOptions {
  std::vector<std::string> targets;  // A table's columns, an archive's array, or a file.
  std::vector<std::string> columns;  // A table's inputs.
  std::vector<std::string> ignored;
  std::optional<size_t> header_row;  // Counts from 1, and 0 says that there is none.
  std::optional<char> decimal_mark;
  PhotoOptions photo;
  bool has_targets = true;     // False for calibration, and where the model has its own loss.
  bool named_classes = false;  // The classes are listed, so targets are names, whatever they look.
  size_t most_photos = SIZE_MAX;  // Without targets, more than these are thinned out evenly.

  bool operator==(const DataOptions&) const = default;
};

enum class DataKind { kTable, kArchive, kArray, kPhotos };

struct Dataset {
  DataKind kind = DataKind::kTable;
  std::string path;
  std::vector<Array> inputs;  // One for each input that the reader was given.
  std::optional<Array> targets;
  Labels classes;  // Where the targets are text: they are then int64 places in this list.

  std::vector<std::string> notes;  // What was read and what was not, for a person.
  std::vector<std::string> files;  // All that were read, apart from photos.

  // Of a table: where each example is, and the names of the columns if it has a header.
  std::vector<size_t> rows;
  std::vector<std::string> input_columns, target_columns;
  // Of photos: where the channels are.
  bool channels_first = true;

  // For the start of a message: `"iris.csv", row 7`.
  std::string locate(size_t example) const;
  // Takes one text for each example. If all are whole numbers, they become the targets themselves.
  void set_text_targets(const std::vector<std::string>& texts, bool keep_names);
};

struct Datasets {
  Dataset training;
  std::optional<Dataset> validation;  // What the same file sets aside for that.
};

// Reads a table, a .npz archive, an idx or .npy array, or a folder of photos, recognised by
// content. `inputs` are those that the model needs, and `output` is the one to be trained.
Datasets read_data(const std::string& path, const std::vector<Spec>& inputs,
                   const std::string& output, const DataOptions& options);

// Refuses options that would do nothing to data of this kind.
void check_photo_options(const Dataset& data, const PhotoOptions& options);

// Adds the data's notes to a failure of `work`, since how a file was understood is often the cause.
void with_notes(const Dataset& data, const std::function<void()>& work);

}  // namespace twite::cli
