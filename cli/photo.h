// Makes a photo into the tensor that a model's input asks for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "array.h"
#include "image.h"

namespace twite::cli {

// What the command line said. Whatever is empty here takes its default.
struct PhotoOptions {
  std::vector<double> range;      // What 0 and 255 become.
  std::vector<double> mean;       // One value, or one for each channel in the model's order.
  std::vector<double> deviation;  // Likewise.
  bool bgr = false;
  std::optional<bool> crop;
  std::optional<double> crop_fraction;
  std::optional<Size> size;
  std::optional<bool> channels_first;

  bool operator==(const PhotoOptions&) const = default;
};

void apply_preset(const std::string& name, PhotoOptions& options);

struct PreparedPhoto {
  Array array;
  std::string steps;  // What was done, for a person.
};

PreparedPhoto prepare_photo(const Photo& photo, const Spec& input, const PhotoOptions& options);

}  // namespace twite::cli
