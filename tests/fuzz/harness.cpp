#include "harness.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

namespace twite::fuzz {
namespace {

namespace fs = std::filesystem;

struct Folder {
  Folder() : path((fs::temp_directory_path() / "twite-fuzz-XXXXXX").string()) {
    if (mkdtemp(path.data()) == nullptr) report_fault("cannot make a temporary folder");
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { fs::remove_all(path); }

  std::string path;
};

// Axes of one name get one size.
int64_t size_for(const twite_spec& spec, size_t axis, uint64_t choice) {
  if (spec.shape[axis] >= 0) return spec.shape[axis];
  const uint64_t mixed = std::hash<std::string_view>()(spec.size_names[axis]) ^ choice;
  const int64_t size = choice % 16 == 0 && mixed % 3 == 0 ? 0 : static_cast<int64_t>(mixed % 7) + 1;
  return std::min(std::max(size, spec.min_sizes[axis]), spec.max_sizes[axis]);
}

// Mostly 0, 1 and 2, which serve as indices and sizes; sometimes any bits, which are NaNs too.
std::string elements_for(twite_dtype dtype, size_t count, uint64_t choice) {
  const size_t bits = twite_dtype_bits(dtype);
  std::string bytes((count * bits + 7) / 8, '\0');
  if (choice % 8 == 1) {
    for (char& byte : bytes) {
      choice = choice * 6364136223846793005U + 1;
      byte = static_cast<char>(choice >> 56);
    }
    return bytes;
  }
  for (size_t i = 0; i < count; ++i) {
    const auto value = static_cast<float>((i + choice / 8) % 3);
    if (dtype == TWITE_DTYPE_FLOAT32) {
      std::memcpy(&bytes[i * sizeof value], &value, sizeof value);
    } else {
      bytes[i * bits / 8] = static_cast<char>(value);
    }
  }
  return bytes;
}

void touch_text(const char* text) { touch(text, std::strlen(text)); }

void touch_spec(const twite_spec& spec) {
  touch_text(spec.name);
  touch_text(spec.alias);
  touch_text(spec.description);
  for (const int64_t* sizes : {spec.shape, spec.min_sizes, spec.max_sizes}) {
    touch(sizes, spec.rank * sizeof(int64_t));
  }
  for (size_t i = 0; i < spec.label_count; ++i) touch_text(spec.labels[i]);
}

}  // namespace

void report_fault(std::string_view what) {
  std::fprintf(stderr, "FAULT: %.*s\n", static_cast<int>(what.size()), what.data());
  std::abort();
}

bool succeeded(twite_status status) {
  if (status == TWITE_OK) return true;
  if (status == TWITE_ERROR_INTERNAL) report_fault(twite_last_error());
  if (*twite_last_error() == '\0') report_fault("an error has no message");
  return false;
}

void set_small_limits() {
  for (twite_limit limit = 0; twite_set_limit(limit, 0) == TWITE_OK;) ++limit;
  twite_set_limit(TWITE_LIMIT_MEMORY, 32 << 20);
  twite_set_limit(TWITE_LIMIT_STRUCTURE_SIZE, 16 << 20);
  twite_set_limit(TWITE_LIMIT_NODES, 5000);
  twite_set_limit(TWITE_LIMIT_LOOP_TRIPS, 500);
}

Owner<twite_cancel_token> short_deadline() {
  auto token = own(twite_cancel_token_destroy, twite_cancel_token_create);
  twite_cancel_token_set_timeout(token.get(), 0.25);
  return token;
}

const std::string& empty_folder() {
  static const Folder folder;
  for (const auto& entry : fs::directory_iterator(folder.path)) fs::remove_all(entry);
  return folder.path;
}

std::string write_lone_file(const std::string& name, std::string_view content) {
  std::string path = empty_folder() + '/' + name;
  if (!(std::ofstream(path, std::ios::binary) << content << std::flush)) {
    report_fault("cannot write " + path);
  }
  return path;
}

bool set_inputs(const twite_model* model, uint64_t choice, twite_tensors* inputs) {
  const twite_model_info* info = nullptr;
  if (!succeeded(twite_model_get_info(model, &info))) return false;
  double room = 1 << 16;
  for (size_t i = 0; i < info->input_count; ++i) {
    const twite_spec& spec = *info->inputs[i];
    if (spec.dtype == TWITE_DTYPE_UNKNOWN || (spec.optional != 0 && choice % 4 != 0)) continue;
    std::vector<int64_t> shape(spec.has_shape != 0 ? spec.rank : (choice >> 8) % 5, 4);
    for (size_t axis = 0; axis < spec.rank; ++axis) shape[axis] = size_for(spec, axis, choice);
    double count = 1;
    for (const int64_t size : shape) count *= static_cast<double>(size);
    room -= count;
    if (!(room >= 0 && count >= 0)) return false;
    const std::string data = elements_for(spec.dtype, static_cast<size_t>(count), choice >> 4);
    succeeded(twite_tensors_set(inputs, spec.name, spec.dtype, shape.data(), shape.size(),
                                data.data(), data.size()));
  }
  return true;
}

void touch(const void* data, size_t bytes) {
  if (bytes == 0) return;
  if (data == nullptr || __asan_region_is_poisoned(const_cast<void*>(data), bytes) != nullptr) {
    report_fault("a description points to memory that is not there");
  }
}

void touch(const twite_tensors* tensors) {
  const twite_tensor* tensor = nullptr;
  for (size_t i = 0; succeeded(twite_tensors_at(tensors, i, &tensor)); ++i) {
    touch_text(tensor->name);
    touch(tensor->shape, tensor->rank * sizeof(int64_t));
    touch(tensor->data, tensor->bytes);
    const size_t bits = twite_dtype_bits(tensor->dtype);
    if (bits == 0 || tensor->bytes > 4096) continue;
    std::vector<float> values(tensor->bytes * 8 / bits);
    succeeded(twite_tensor_to_floats(tensor, values.data(), values.size()));
  }
}

void touch(const twite_model* model) {
  const twite_model_info* info = nullptr;
  if (!succeeded(twite_model_get_info(model, &info))) return;
  for (size_t i = 0; i < info->input_count; ++i) touch_spec(*info->inputs[i]);
  for (size_t i = 0; i < info->output_count; ++i) touch_spec(*info->outputs[i]);
  for (size_t i = 0; i < info->attached_file_count; ++i) {
    const twite_attached_file& file = *info->attached_files[i];
    std::string content(std::min<uint64_t>(file.bytes, 1 << 20), '\0');
    succeeded(twite_model_read_attached_file(model, file.name, content.data(), content.size()));
  }
}

}  // namespace twite::fuzz
