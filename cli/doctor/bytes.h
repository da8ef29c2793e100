// Reading fields from a file that may be damaged. Whatever lies outside it throws Failure.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "failure.h"

namespace twite::cli {

[[noreturn]] inline void refuse_file() { throw Failure("it is cut short or damaged"); }

class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string_view bytes) : bytes_(bytes) {}

  uint64_t size() const { return bytes_.size(); }
  std::string_view view() const { return bytes_; }

  Bytes part(uint64_t offset, uint64_t count) const {
    if (offset > size() || count > size() - offset) refuse_file();
    return Bytes(bytes_.substr(static_cast<size_t>(offset), static_cast<size_t>(count)));
  }
  Bytes from(uint64_t offset) const { return part(offset, size() - offset); }

  // Little-endian, of `width` bytes.
  uint64_t number(uint64_t offset, size_t width) const {
    const std::string_view field = part(offset, width).view();
    uint64_t value = 0;
    for (size_t i = width; i-- > 0;) value = value << 8 | static_cast<uint8_t>(field[i]);
    return value;
  }
  uint64_t u8(uint64_t offset) const { return number(offset, 1); }
  uint64_t u16(uint64_t offset) const { return number(offset, 2); }
  uint64_t u32(uint64_t offset) const { return number(offset, 4); }

 private:
  std::string_view bytes_;
};

// Copies names out of a file. A damaged one can point to the same long text again and again, so
// together they may be only a few times as large as the file.
class NameReader {
 public:
  explicit NameReader(Bytes file) : budget_(4 * file.size()) {}

  std::string read(Bytes start) {
    const size_t length = start.view().find('\0');
    if (length == std::string_view::npos || length >= budget_) refuse_file();
    budget_ -= length + 1;
    return std::string(start.view().substr(0, length));
  }

 private:
  uint64_t budget_;
};

}  // namespace twite::cli
