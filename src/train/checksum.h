// The checksum in saved files. It is part of their format, so it must never change.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "graph/constant.h"

namespace twite::train {

class Checksum {
 public:
  void add(std::string_view text);
  void add(DType dtype, const Dims& shape, const void* data);
  void add(const Constant& constant);  // The same, read piece by piece.

  std::string text() const;  // 16 hexadecimal digits.

 private:
  void add_word(uint64_t word);
  void add_bytes(const void* data, size_t bytes);
  void add_type(DType dtype, const Dims& shape);

  uint64_t sum_ = 0;
};

}  // namespace twite::train
