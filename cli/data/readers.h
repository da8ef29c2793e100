// The reader of each kind of data, among which read_data chooses.
#pragma once

#include <string_view>

#include "data/dataset.h"

namespace twite::cli {

// Whether the bytes can be text, in UTF-16 or in an encoding that extends ASCII.
bool is_table(std::string_view bytes);
Dataset read_table(const std::string& path, std::string bytes, const DataOptions& options);

Datasets read_npz(const std::string& path, std::string_view bytes, const std::vector<Spec>& inputs,
                  const std::string& output, const DataOptions& options);

// MNIST's format: two zeros, an element type, a rank, and the sizes and elements, big-endian.
bool is_idx(std::string_view bytes);
Array parse_idx(std::string bytes);

// By its name too, so that a photo which cannot be read is reported and not passed over.
bool is_meant_as_photo(const std::string& path);

// The photos become uint8, in the input's size and layout. Without targets, the folder needs no
// subfolders, and `path` may be one photo.
Dataset read_photo_folder(const std::string& path, const Spec& input, const DataOptions& options);

}  // namespace twite::cli
