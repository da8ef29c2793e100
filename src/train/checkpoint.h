// What every file of saved training has in common: it is safetensors, with a kind, a format version
// and a checksum in its metadata. All that is wrong with one is kInvalidCheckpoint.
#pragma once

#include <string>
#include <string_view>

#include "formats/safetensors/safetensors.h"

namespace twite::train {

struct CheckpointKind {
  const char* name;  // "trainer"
  int64_t version;   // The one that is written, and the latest that is read.
};

void write_checkpoint(const std::string& path, const CheckpointKind& kind,
                      safetensors::Contents contents);

// Checks the file, and hands it to `take`. A failure, of `take` too, names the path.
void read_checkpoint(const std::string& path, const CheckpointKind& kind,
                     FunctionRef<void(const safetensors::File&)> take);

// Numbers are kept in the metadata, exactly. A real one must be finite.
void put_integer(safetensors::Contents& contents, const std::string& key, int64_t value);
void put_real(safetensors::Contents& contents, const std::string& key, double value);

const std::string& saved_text(const safetensors::File& file, const std::string& key);
int64_t saved_integer(const safetensors::File& file, const std::string& key, int64_t least = 0,
                      int64_t most = int64_t{1} << 62);
double saved_real(const safetensors::File& file, const std::string& key);

// The tensor of that name, which must have this type and shape.
const Constant& saved_tensor(const safetensors::File& file, const std::string& name, DType dtype,
                             const Dims& shape);

}  // namespace twite::train
