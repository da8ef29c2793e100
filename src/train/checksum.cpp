#include "train/checksum.h"

#include <algorithm>
#include <cstring>

#include "base/draws.h"

namespace twite::train {

// Each step is one-to-one, so a change of any one word changes the sum.
void Checksum::add_word(uint64_t word) { sum_ = Draws(sum_ ^ word).bits(); }

// In little-endian words, the last of which is filled with zeros.
void Checksum::add_bytes(const void* data, size_t bytes) {
  const auto* next = static_cast<const char*>(data);
  for (; bytes >= sizeof(uint64_t); bytes -= sizeof(uint64_t), next += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, next, sizeof(word));
    add_word(word);
  }
  if (bytes == 0) return;
  uint64_t last = 0;
  std::memcpy(&last, next, bytes);
  add_word(last);
}

void Checksum::add(std::string_view text) {
  add_word(text.size());
  add_bytes(text.data(), text.size());
}

void Checksum::add_type(DType dtype, const Dims& shape) {
  add(dtype_name(dtype));
  add_word(static_cast<uint64_t>(shape.size()));
  for (const int64_t size : shape) add_word(static_cast<uint64_t>(size));
}

void Checksum::add(DType dtype, const Dims& shape, const void* data) {
  add_type(dtype, shape);
  add_bytes(data, byte_size(dtype, element_count(shape)));
}

void Checksum::add(const Constant& constant) {
  constexpr int64_t kPiece = int64_t{1} << 15;  // Elements, and so whole words of any type.
  add_type(constant.dtype(), constant.shape());
  const Buffer room(byte_size(constant.dtype(), std::min(kPiece, constant.count())));
  for (int64_t first = 0; first < constant.count(); first += kPiece) {
    const int64_t count = std::min(kPiece, constant.count() - first);
    constant.read(first, count, room.data());
    add_bytes(room.data(), byte_size(constant.dtype(), count));
  }
}

std::string Checksum::text() const {
  std::string digits;
  for (int shift = 60; shift >= 0; shift -= 4) digits += "0123456789abcdef"[(sum_ >> shift) & 15];
  return digits;
}

}  // namespace twite::train
