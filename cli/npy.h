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

}  // namespace twite::cli
