// Turns a TensorProto into a Constant. A large one stays where it is, in the model's file or in an
// external one, unless it is written as varints.
#pragma once

#include <map>

#include "formats/onnx/proto.h"
#include "formats/protobuf.h"

namespace twite::onnx {

// A StringStringEntryProto's key and value.
std::pair<std::string, std::string> parse_entry(protobuf::Message message);

class WeightReader {
 public:
  WeightReader(protobuf::Stream& stream, const DataFiles& data_files)
      : stream_(stream), data_files_(data_files) {}

  TensorProto dense(const protobuf::Message& message);
  TensorProto sparse(protobuf::Message message);

 private:
  struct Header;

  ConstantPtr embedded(const Header& header, const protobuf::Message& message);
  ConstantPtr external(const Header& header);
  SourcePtr external_file(const std::string& location);

  protobuf::Stream& stream_;
  const DataFiles& data_files_;
  // Some models have a file for each tensor. One whose tensors are all small is closed again.
  std::map<std::string, std::weak_ptr<const Source>> files_;
  SourcePtr latest_file_;  // So that a row of small tensors opens its file once.
};

}  // namespace twite::onnx
