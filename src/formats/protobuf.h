// Reads the protobuf wire format straight from a Source. Every access is checked, and a field that
// is skipped is never read, so opening a model costs nothing for its weights.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "base/limits.h"
#include "base/source.h"

namespace twite::protobuf {

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
};

// A window onto the source, shared by all the messages of one parse.
class Stream {
 public:
  Stream(SourcePtr source, const Cancellation& cancellation);

  const SourcePtr& source() const { return source_; }
  uint64_t size() const { return size_; }

  // `offset` is below size().
  uint8_t byte_at(uint64_t offset) {
    if (offset - window_start_ >= window_.size()) move_window(offset);
    return window_[static_cast<size_t>(offset - window_start_)];
  }
  void read(const Extent& extent, void* target);

  // Two bytes of a file can become a struct of hundreds, so what they become is limited.
  void spend(uint64_t bytes) { structure_.add(bytes); }

 private:
  void move_window(uint64_t offset);

  SourcePtr source_;
  Cancellation cancellation_;
  uint64_t size_;
  uint64_t window_start_ = 0;
  std::vector<uint8_t> window_;
  Tally structure_{LimitKind::kStructureSize};
};

// A cursor over the fields of one message. A copy goes on from the same place. Damage fails with
// kInvalidModel, and says at which byte.
//
//   while (message.next()) {
//     if (message.field() == kName) name = message.text();
//   }
class Message {
 public:
  explicit Message(Stream& stream) : Message(stream, {0, stream.size()}, 0) {}

  // Moves to the next field, or says that there is none.
  bool next();
  uint32_t field() const { return field_; }
  int depth() const { return depth_; }  // How many messages enclose this one.
  WireType wire_type() const { return wire_type_; }

  // The current field's value. Each fails if the field has another wire type.
  int64_t integer() const;
  float real() const;
  std::string text() const;
  Message message() const;
  Extent bytes() const;

  // Where the value lies, whatever its wire type.
  const Extent& payload() const { return payload_; }

  // The current piece of a repeated field of numbers, packed or not. `element` is the wire type of
  // one of them; floats come as their bits.
  class Numbers {
   public:
    bool done() const { return position_ == end_; }
    uint64_t take();

   private:
    friend class Message;
    Stream* stream_ = nullptr;
    WireType element_ = WireType::kVarint;
    uint64_t position_ = 0;
    uint64_t end_ = 0;
  };
  Numbers numbers(WireType element) const;
  void append_to(std::vector<int64_t>& integers) const;
  void append_to(std::vector<float>& reals) const;

 private:
  Message(Stream& stream, const Extent& extent, int depth)
      : stream_(&stream),
        position_(extent.offset),
        end_(extent.offset + extent.size),
        depth_(depth) {}

  void expect(WireType wire_type) const;

  Stream* stream_;
  uint64_t position_;
  uint64_t end_;
  int depth_;
  uint32_t field_ = 0;
  WireType wire_type_ = WireType::kVarint;
  Extent payload_;
};

}  // namespace twite::protobuf
