#include "formats/protobuf.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/checked.h"
#include "base/error.h"

namespace twite::protobuf {
namespace {

// Each weight that is skipped moves the window, so a larger one mostly reads weights for nothing.
constexpr uint64_t kWindowBytes = 16384;
constexpr int kMaxDepth = 128;           // An ONNX subgraph takes three levels.
constexpr uint64_t kMessageBytes = 192;  // About what a node or an attribute takes once read.
constexpr uint64_t kMaxField = (1U << 29) - 1;

[[noreturn]] void fail_damaged(uint64_t offset, const char* what) {
  fail(Code::kInvalidModel, "the file is damaged at byte ", offset, ": ", what,
       "; copy or export it again");
}

[[noreturn]] void fail_overrun(const Stream& stream, uint64_t offset, uint64_t end) {
  if (end < stream.size()) fail_damaged(offset, "a field runs past the end of its message");
  fail(Code::kInvalidModel, "the file is truncated: it ends after ", end,
       " bytes, in the middle of a field; download or copy it again");
}

uint64_t take_varint(Stream& stream, uint64_t& position, uint64_t end) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    if (position == end) fail_overrun(stream, position, end);
    const uint64_t byte = stream.byte_at(position++);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  fail_damaged(position, "a number is longer than ten bytes");
}

}  // namespace

Stream::Stream(SourcePtr source, const Cancellation& cancellation)
    : source_(std::move(source)), cancellation_(cancellation), size_(source_->size()) {}

void Stream::move_window(uint64_t offset) {
  cancellation_.poll();
  window_.resize(static_cast<size_t>(std::min(kWindowBytes, size_ - offset)));
  window_start_ = offset;
  source_->read(offset, window_.data(), window_.size());
}

void Stream::read(const Extent& extent, void* target) {
  if (extent.size == 0) return;
  const auto size = checked_cast<size_t>(extent.size);
  const uint64_t start = extent.offset - window_start_;
  if (start < window_.size() && size <= window_.size() - start) {
    std::memcpy(target, window_.data() + start, size);
  } else {
    source_->read(extent.offset, target, size);
  }
}

bool Message::next() {
  if (position_ == end_) return false;
  const uint64_t start = position_;
  const uint64_t tag = take_varint(*stream_, position_, end_);
  if (tag >> 3 == 0 || tag >> 3 > kMaxField) fail_damaged(start, "a field has no valid number");
  field_ = static_cast<uint32_t>(tag >> 3);
  wire_type_ = static_cast<WireType>(tag & 7);
  uint64_t size = 0;
  if (wire_type_ == WireType::kVarint) {
    uint64_t after = position_;
    take_varint(*stream_, after, end_);
    size = after - position_;
  } else if (wire_type_ == WireType::kBytes) {
    size = take_varint(*stream_, position_, end_);
  } else if (wire_type_ == WireType::kFixed32 || wire_type_ == WireType::kFixed64) {
    size = wire_type_ == WireType::kFixed32 ? 4 : 8;
  } else {
    fail_damaged(start, "a field has no valid type");
  }
  if (size > end_ - position_) {
    // The end of a nested message was read from the file, so the file did not stop short of it.
    if (depth_ > 0) fail_damaged(start, "a field runs past the end of its message");
    fail_overrun(*stream_, start, end_);
  }
  payload_ = {position_, size};
  position_ += size;
  return true;
}

void Message::expect(WireType wire_type) const {
  if (wire_type_ != wire_type) fail_damaged(payload_.offset, "a field has the wrong type");
}

int64_t Message::integer() const {
  expect(WireType::kVarint);
  return static_cast<int64_t>(numbers(WireType::kVarint).take());
}

float Message::real() const {
  expect(WireType::kFixed32);
  return std::bit_cast<float>(static_cast<uint32_t>(numbers(WireType::kFixed32).take()));
}

Extent Message::bytes() const {
  expect(WireType::kBytes);
  return payload_;
}

std::string Message::text() const {
  stream_->spend(sizeof(std::string) + bytes().size);
  std::string text(checked_cast<size_t>(bytes().size), '\0');
  stream_->read(payload_, text.data());
  return text;
}

Message Message::message() const {
  stream_->spend(kMessageBytes);
  if (depth_ == kMaxDepth) {
    fail(Code::kLimitExceeded, "messages are nested more than ", kMaxDepth, " deep");
  }
  return {*stream_, bytes(), depth_ + 1};
}

Message::Numbers Message::numbers(WireType element) const {
  if (wire_type_ != WireType::kBytes) expect(element);
  Numbers numbers;
  numbers.stream_ = stream_;
  numbers.element_ = element;
  numbers.position_ = payload_.offset;
  numbers.end_ = payload_.offset + payload_.size;
  return numbers;
}

uint64_t Message::Numbers::take() {
  if (element_ == WireType::kVarint) return take_varint(*stream_, position_, end_);
  const unsigned size = element_ == WireType::kFixed32 ? 4 : 8;
  if (size > end_ - position_) fail_damaged(position_, "a list ends in the middle of a number");
  uint64_t value = 0;
  for (unsigned i = 0; i < size; ++i) value |= uint64_t{stream_->byte_at(position_++)} << (8 * i);
  return value;
}

void Message::append_to(std::vector<int64_t>& integers) const {
  for (Numbers list = numbers(WireType::kVarint); !list.done();) {
    stream_->spend(sizeof(int64_t));
    integers.push_back(static_cast<int64_t>(list.take()));
  }
}

void Message::append_to(std::vector<float>& reals) const {
  for (Numbers list = numbers(WireType::kFixed32); !list.done();) {
    stream_->spend(sizeof(float));
    reals.push_back(std::bit_cast<float>(static_cast<uint32_t>(list.take())));
  }
}

}  // namespace twite::protobuf
