// Arrays that the tool owns, and the conversions between their elements and double.
#pragma once

#include <string>
#include <vector>

#include "twite/twite.hpp"

namespace twite::cli {

// Dense, row-major, and in the machine's byte order.
struct Array {
  DType dtype = DType::kUnknown;
  std::vector<int64_t> shape;
  std::string bytes;
};

bool is_float(DType dtype);
size_t element_count(const TensorView& tensor);
double element_at(const TensorView& tensor, size_t index);
// Exact for 64-bit integers too.
std::string element_text(const TensorView& tensor, size_t index);

// The bytes of the nearest value of a float type, or of a uint8.
std::string encode_element(DType dtype, double value);

}  // namespace twite::cli
