// NumPy's .npy files: a magic string, a version, a Python dict as text, and the elements.
#pragma once

#include <string>
#include <string_view>

#include "array.h"

namespace twite::cli {

bool is_npy(std::string_view bytes);

// Reads versions 1 to 3, in either byte order and either axis order.
Array parse_npy(std::string bytes);

// bfloat16 and the 4-bit types, which the format lacks, are written as float32.
void write_npy(const std::string& path, const TensorView& tensor);

// Writes one file for each into `folder`, which it makes, and gives the files' names.
std::vector<std::string> write_npy_files(const std::string& folder, const Tensors& tensors);

}  // namespace twite::cli
