#include "formats/onnx_writer/wire.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/checked.h"

namespace twite::onnx_writer {
namespace {

enum WireType : uint8_t { kVarint = 0, kLengthFirst = 2, kFourBytes = 5 };

uint64_t tag_of(int field, WireType type) { return static_cast<uint64_t>(field) << 3 | type; }

void write_elements(const Constant& constant, Sink sink, const Cancellation& cancellation) {
  constexpr int64_t kPiece = int64_t{1} << 16;
  const Tensor buffer(constant.dtype(), {std::min(kPiece, constant.count())});
  for (int64_t first = 0; first < constant.count(); first += kPiece) {
    cancellation.poll();
    const int64_t count = std::min(kPiece, constant.count() - first);
    const size_t bytes = byte_size(constant.dtype(), count);
    constant.read(first, count, buffer.data());
    const bool half_byte_left = dtype_bits(constant.dtype()) == 4 && count % 2 != 0;
    if (half_byte_left) buffer.data()[bytes - 1] &= std::byte{0x0F};
    sink(buffer.data(), bytes);
  }
}

}  // namespace

uint64_t stored_bytes(const Constant& value) {
  return static_cast<uint64_t>(ceil_div(checked_mul(value.count(), dtype_bits(value.dtype())), 8));
}

void Message::put(std::string_view bytes) {
  pieces_.back().bytes += bytes;
  size_ += bytes.size();
}

void Message::put_varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  put(bytes += static_cast<char>(value));
}

void Message::put_length(int field, uint64_t bytes) {
  put_varint(tag_of(field, kLengthFirst));
  put_varint(bytes);
}

Message& Message::integer(int field, int64_t value) {
  put_varint(tag_of(field, kVarint));
  put_varint(static_cast<uint64_t>(value));
  return *this;
}

Message& Message::real(int field, float value) {
  put_varint(tag_of(field, kFourBytes));
  const auto bytes = std::bit_cast<std::array<char, 4>>(value);
  put({bytes.data(), bytes.size()});
  return *this;
}

Message& Message::text(int field, std::string_view value) {
  put_length(field, value.size());
  put(value);
  return *this;
}

Message& Message::message(int field, const Message& value) {
  put_length(field, value.size_);
  for (const Piece& piece : value.pieces_) {
    pieces_.back().bytes += piece.bytes;
    pieces_.back().then = piece.then;
    if (piece.then) pieces_.emplace_back();
  }
  size_ += value.size_;
  return *this;
}

Message& Message::elements(int field, ConstantPtr value) {
  put_length(field, stored_bytes(*value));
  put_elements(std::move(value));
  return *this;
}

void Message::put_elements(ConstantPtr value) {
  size_ += stored_bytes(*value);
  pieces_.back().then = std::move(value);
  pieces_.emplace_back();
}

void Message::write(Sink sink, const Cancellation& cancellation) const {
  for (const Piece& piece : pieces_) {
    sink(piece.bytes.data(), piece.bytes.size());
    if (piece.then) write_elements(*piece.then, sink, cancellation);
  }
}

}  // namespace twite::onnx_writer
