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
  bool signed_levels = false;
  std::optional<bool> crop;
  std::optional<double> crop_fraction;
  std::optional<Size> size;
  std::optional<bool> channels_first;

  bool operator==(const PhotoOptions&) const = default;
};

void apply_preset(const std::string& name, PhotoOptions& options);

// What becomes of a pixel's level, from 0 to 255.
struct Normalization {
  enum class Origin : uint8_t { kCommandLine, kFile, kAssumed };
  std::vector<double> range, mean, deviation;
  Origin origin = Origin::kCommandLine;

  size_t channels() const;
  double apply(double level, size_t channel) const;
  // The element for each of a channel's 256 levels.
  std::string levels(DType dtype, size_t channel) const;
  std::string steps() const;
};

// As the options say, or else the file. A quantized input's is of the real numbers that it stands
// for.
Normalization find_normalization(const Spec& input, int64_t channels, const PhotoOptions& options);

struct PreparedPhoto {
  Array array;
  std::string steps;  // What was done, for a person.
  bool channels_first = true;
  bool assumed = false;  // Whether nothing said how to normalize it.
};

PreparedPhoto prepare_photo(const Photo& photo, const Spec& input, const PhotoOptions& options);
// The same as a batch of one, whatever the input's, and as uint8: the normalization is yet to come.
PreparedPhoto prepare_pixels(const Photo& photo, Spec input, const PhotoOptions& options);

}  // namespace twite::cli
