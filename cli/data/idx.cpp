#include <algorithm>

#include "data/readers.h"
#include "failure.h"

namespace twite::cli {
namespace {

DType idx_type(char code) {
  constexpr std::pair<char, DType> kCodes[] = {
      {0x08, DType::kUint8}, {0x09, DType::kInt8},    {0x0B, DType::kInt16},
      {0x0C, DType::kInt32}, {0x0D, DType::kFloat32}, {0x0E, DType::kFloat64},
  };
  for (const auto& [each, dtype] : kCodes) {
    if (each == code) return dtype;
  }
  return DType::kUnknown;
}

}  // namespace

bool is_idx(std::string_view bytes) {
  return bytes.size() >= 4 && bytes[0] == 0 && bytes[1] == 0 &&
         idx_type(bytes[2]) != DType::kUnknown && bytes[3] != 0;
}

Array parse_idx(std::string bytes) {
  Array array{idx_type(bytes[2]), {}, {}};
  const size_t header = 4 + 4 * size_t{static_cast<uint8_t>(bytes[3])};
  if (bytes.size() < header) throw Failure("it is cut short, inside its idx header");
  for (size_t at = 4; at < header; at += 4) {
    int64_t size = 0;
    for (size_t i = 0; i < 4; ++i) size = size << 8 | static_cast<uint8_t>(bytes[at + i]);
    array.shape.push_back(size);
  }
  bytes.erase(0, header);
  array.bytes = std::move(bytes);
  check_size(array);
  swap_byte_order(array);
  return array;
}

}  // namespace twite::cli
