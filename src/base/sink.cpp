#include "base/sink.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/folders.h"
#include "base/hash.h"
#include "base/replacement.h"
#include "base/source.h"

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

namespace {

constexpr size_t kBufferBytes = size_t{1} << 16;

// The whole file, synced, under its temporary name.
std::unique_ptr<Replacement> write_temporary(const std::string& path,
                                             FunctionRef<void(Sink)> fill) {
  constexpr size_t kLongestWrite = size_t{1} << 30;  // macOS refuses 2 GB, and Windows 4 GB.
  std::unique_ptr<Replacement> file = Replacement::begin(path);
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
  file->finish();
  return file;
}

void copy_to(const Source& source, Sink sink) {
  std::vector<char> piece(kBufferBytes);
  for (uint64_t done = 0; done < source.size(); done += piece.size()) {
    piece.resize(static_cast<size_t>(std::min<uint64_t>(piece.size(), source.size() - done)));
    source.read(done, piece.data(), piece.size());
    sink(piece.data(), piece.size());
  }
}

}  // namespace

void write_file(const std::string& path, FunctionRef<void(Sink)> fill) {
  const std::unique_ptr<Replacement> file = write_temporary(path, fill);
  file->commit();
  file->sync_name();
}

void write_pair(const std::string& path, FunctionRef<void(Sink)> fill, const std::string& part_path,
                FunctionRef<void(Sink)> fill_part) {
  const std::unique_ptr<Replacement> file = write_temporary(path, fill);
  const std::unique_ptr<Replacement> part = write_temporary(part_path, fill_part);
  const SourcePtr old_part = os::may_be_file(part_path) ? open_file(part_path) : nullptr;
  part->commit();
  try {
    file->commit();
  } catch (...) {
    part->revoke();
    if (old_part) {
      in_context([&] { return str("cannot write ", quote(path), ", nor put its old part back"); },
                 [&] { write_file(part_path, [&](Sink sink) { copy_to(*old_part, sink); }); });
    }
    throw;
  }
  part->sync_name();
  file->sync_name();
}

}  // namespace twite
