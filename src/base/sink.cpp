#include "base/sink.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/hash.h"
#include "base/replacement.h"

namespace twite {

Replacement::Replacement(std::string path) : path_(std::move(path)) {
  if (path_.empty()) refuse("the path is empty");
  if (path_.find('\0') != std::string::npos) refuse("the path has a zero byte in it");
}

void Replacement::choose_temporary(std::string_view name,
                                   FunctionRef<bool(const std::string&)> take) const {
  constexpr size_t kLongestName = 100;  // An encrypted folder may allow only 143 bytes.
  constexpr int kMostWriters = 1000;
  const std::string stem = name.size() > kLongestName
                               ? str('.', hash_bytes(0, name.data(), name.size()), '.')
                               : str('.', name, '.');
  for (int slot = 0; slot < kMostWriters; ++slot) {
    if (take(str(stem, slot, ".tmp"))) return;
  }
  refuse(str("too many of its temporary files are in use; remove ", quote(stem + "*.tmp"),
             " from its folder"));
}

void Replacement::refuse(std::string_view why) const {
  fail(Code::kFile, "cannot write ", quote(path_), ": ", why);
}

void write_file(const std::string& path, FunctionRef<void(Sink)> fill) {
  constexpr size_t kBufferBytes = size_t{1} << 16;
  constexpr size_t kLongestWrite = size_t{1} << 30;  // macOS refuses 2 GB, and Windows 4 GB.
  const std::unique_ptr<Replacement> file = Replacement::begin(path);
  std::vector<char> buffer;
  buffer.reserve(kBufferBytes);
  const auto write_through = [&](const char* data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
      done += file->write_some(data + done, std::min(bytes - done, kLongestWrite));
    }
  };
  const auto flush = [&] {
    write_through(buffer.data(), buffer.size());
    buffer.clear();
  };
  fill([&](const void* data, size_t bytes) {
    const auto* first = static_cast<const char*>(data);
    if (bytes > kBufferBytes - buffer.size()) flush();
    if (bytes >= kBufferBytes) {
      write_through(first, bytes);
    } else if (bytes > 0) {
      buffer.insert(buffer.end(), first, first + bytes);
    }
  });
  flush();
  file->commit();
}

}  // namespace twite
