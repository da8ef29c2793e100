// The safetensors format: named tensors, and text by key.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/sink.h"
#include "graph/constant.h"

namespace twite::safetensors {

// What is to be written. The tensors' memory is the caller's.
struct Contents {
  struct Entry {
    std::string name;
    DType dtype = DType::kUnknown;
    Dims shape;
    const void* data = nullptr;
  };
  std::vector<Entry> tensors;
  std::map<std::string, std::string> metadata;
};

// The same contents give the same bytes. Fails with kInvalidArgument if two tensors have one name.
void write(const Contents& contents, Sink sink);

// The tensors are read from the source only when they are needed.
struct File {
  std::map<std::string, ConstantPtr> tensors;
  std::map<std::string, std::string> metadata;
};

// Fails with kInvalidModel for a file that is damaged, cut short or of another kind, and says
// which.
File read(const SourcePtr& source);

}  // namespace twite::safetensors
