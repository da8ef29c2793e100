// Arrays that the tool owns, and the conversions between their elements and double.
#pragma once

#include <cstring>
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

template <typename T>
Array make_array(const std::vector<T>& values, std::vector<int64_t> shape) {
  Array array{dtype_of<T>(), std::move(shape), std::string(values.size() * sizeof(T), '\0')};
  if (!values.empty()) std::memcpy(array.bytes.data(), values.data(), array.bytes.size());
  return array;
}

// Fails unless its bytes are as many as its type and its shape say.
void check_size(const Array& array);
void swap_byte_order(Array& array);

bool is_float(DType dtype);
size_t element_count(Span<const int64_t> shape);
size_t element_count(const std::vector<int64_t>& shape);
size_t element_count(const TensorView& tensor);
double element_at(const Array& array, size_t index);
double element_at(const TensorView& tensor, size_t index);
// Exact for 64-bit integers too.
std::string element_text(const TensorView& tensor, size_t index);

// Whether the value is finite, in the type's range and, unless the type is a float, whole.
bool can_hold(DType dtype, double value);
// Writes the nearest value of a type of 8 bits or more, or returns its bytes.
void store_element(DType dtype, double value, char* to);
std::string encode_element(DType dtype, double value);

}  // namespace twite::cli
