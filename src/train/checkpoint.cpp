#include "train/checkpoint.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "formats/numerals.h"
#include "train/checksum.h"

namespace twite::train {
namespace {

constexpr const char* kKindKey = "twite.kind";
constexpr const char* kVersionKey = "twite.version";
constexpr const char* kChecksumKey = "twite.checksum";

Checksum checksum_of(const std::map<std::string, std::string>& metadata) {
  Checksum sum;
  for (const auto& [key, value] : metadata) {
    if (key == kChecksumKey) continue;
    sum.add(key);
    sum.add(value);
  }
  return sum;
}

void check_checkpoint(const safetensors::File& file, const CheckpointKind& kind) {
  const auto saved = file.metadata.find(kKindKey);
  if (saved == file.metadata.end()) {
    fail(Code::kInvalidCheckpoint, "it is a safetensors file, but not one that Twite saved");
  }
  if (saved->second != kind.name) {
    fail(Code::kInvalidCheckpoint, "it holds a saved ", quote(saved->second), ", not a ",
         quote(kind.name));
  }
  if (const int64_t version = saved_integer(file, kVersionKey, 1); version > kind.version) {
    fail(Code::kInvalidCheckpoint, "its format has version ", version, ", and this Twite reads up ",
         "to ", kind.version, "; update Twite");
  }
  // Whoever edits a file on purpose takes its checksum out.
  if (!file.metadata.contains(kChecksumKey)) return;
  Checksum sum = checksum_of(file.metadata);
  for (const auto& [name, tensor] : file.tensors) {
    sum.add(name);
    sum.add(*tensor);
  }
  if (sum.text() != saved_text(file, kChecksumKey)) {
    fail(Code::kInvalidCheckpoint, "it is damaged: its content does not match its checksum");
  }
}

[[noreturn]] void fail_value(const safetensors::File& file, const std::string& key) {
  fail(Code::kInvalidCheckpoint, "its ", quote(key), " is ", quote(saved_text(file, key)),
       ", which it cannot be");
}

}  // namespace

void write_checkpoint(const std::string& path, const CheckpointKind& kind,
                      safetensors::Contents contents) {
  contents.metadata[kKindKey] = kind.name;
  put_integer(contents, kVersionKey, kind.version);
  std::ranges::sort(contents.tensors, {}, &safetensors::Contents::Entry::name);
  Checksum sum = checksum_of(contents.metadata);
  for (const safetensors::Contents::Entry& tensor : contents.tensors) {
    sum.add(tensor.name);
    sum.add(tensor.dtype, tensor.shape, tensor.data);
  }
  contents.metadata[kChecksumKey] = sum.text();
  write_file(path, [&](Sink sink) { safetensors::write(contents, sink); });
}

void read_checkpoint(const std::string& path, const CheckpointKind& kind,
                     FunctionRef<void(const safetensors::File&)> take) {
  const SourcePtr source = open_file(path);
  try {
    const safetensors::File file = safetensors::read(source);
    check_checkpoint(file, kind);
    take(file);
  } catch (const Failure& failure) {
    const bool damaged = failure.code() == Code::kInvalidModel;
    const bool named = std::string_view(failure.what()).starts_with(source->description());
    fail(damaged ? Code::kInvalidCheckpoint : failure.code(),
         named ? "" : str(source->description(), ": "), failure.what());
  }
}

void put_integer(safetensors::Contents& contents, const std::string& key, int64_t value) {
  contents.metadata[key] = str(value);
}

// As the integer that has the same bits, since decimal digits would need a locale-free printer.
void put_real(safetensors::Contents& contents, const std::string& key, double value) {
  put_integer(contents, key, std::bit_cast<int64_t>(value));
}

const std::string& saved_text(const safetensors::File& file, const std::string& key) {
  const auto found = file.metadata.find(key);
  if (found == file.metadata.end()) fail(Code::kInvalidCheckpoint, "it lacks ", quote(key));
  return found->second;
}

int64_t saved_integer(const safetensors::File& file, const std::string& key, int64_t least,
                      int64_t most) {
  const std::optional<int64_t> value = parse_integer(saved_text(file, key));
  if (!value || *value < least || *value > most) fail_value(file, key);
  return *value;
}

double saved_real(const safetensors::File& file, const std::string& key) {
  const auto value = std::bit_cast<double>(saved_integer(file, key, INT64_MIN, INT64_MAX));
  if (!std::isfinite(value)) fail_value(file, key);
  return value;
}

const Constant& saved_tensor(const safetensors::File& file, const std::string& name, DType dtype,
                             const Dims& shape) {
  const auto found = file.tensors.find(name);
  if (found == file.tensors.end()) {
    fail(Code::kInvalidCheckpoint, "it lacks the tensor ", quote(name));
  }
  const Constant& tensor = *found->second;
  if (tensor.dtype() != dtype || tensor.shape() != shape) {
    fail(Code::kInvalidCheckpoint, "its tensor ", quote(name), " is ", tensor.dtype(), ' ',
         tensor.shape(), ", but should be ", dtype, ' ', shape);
  }
  return tensor;
}

}  // namespace twite::train
