// Where the files are that a model names for its external weights.
#pragma once

#include <functional>
#include <string>

#include "base/cancel.h"
#include "base/source.h"

namespace twite {

class ModelFile;

struct DataFiles {
  std::string folder;  // Empty if there is none.
  // Takes the folder's place. It gives null for a file that it does not have.
  std::function<SourcePtr(const std::string& name)> resolver;
  // The model's own path or name, if it has one. Some formats find their other files by it.
  std::string model;

  // Refuses a name that is absolute or climbs out with "..". A failure names the file.
  SourcePtr open(const std::string& name) const;
};

// As in model_file.h, with more than a folder to choose from.
std::unique_ptr<ModelFile> open_model_file(const SourcePtr& source, const DataFiles& data_files,
                                           const Cancellation& cancellation);

}  // namespace twite
