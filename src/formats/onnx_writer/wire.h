// A protobuf message under construction. It refers to the tensors in it, and reads them only as it
// is written, so its size is known beforehand and a model's weights are never all in memory.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/cancel.h"
#include "base/sink.h"
#include "graph/constant.h"

namespace twite::onnx_writer {

uint64_t stored_bytes(const Constant& value);

class Message {
 public:
  Message& integer(int field, int64_t value);
  Message& real(int field, float value);
  Message& text(int field, std::string_view value);
  Message& message(int field, const Message& value);
  Message& elements(int field, ConstantPtr value);  // As raw bytes.

  // These belong to no field, as in a file of external data.
  void put(std::string_view bytes);
  void put_elements(ConstantPtr value);

  uint64_t size() const { return size_; }
  void write(Sink sink, const Cancellation& cancellation) const;

 private:
  struct Piece {
    std::string bytes;
    ConstantPtr then;
  };

  void put_varint(uint64_t value);
  void put_length(int field, uint64_t bytes);

  std::vector<Piece> pieces_ = std::vector<Piece>(1);  // The last has no tensor.
  uint64_t size_ = 0;
};

}  // namespace twite::onnx_writer
