#include "base/file_source.h"

#include <algorithm>

#include "base/error.h"

namespace twite {

FileSource::FileSource(const std::string& path) : description_(quote(path)) {
  if (path.find('\0') != std::string::npos) refuse("the path has a zero byte in it");
}

FileSource::FileSource(int fd, int64_t offset, int64_t length)
    : description_(str("file descriptor ", fd)), start_(offset), length_(length) {
  if (offset < 0 || length < -1) {
    fail(Code::kInvalidArgument, "the offset must be 0 or more and the length -1 or more, but got ",
         offset, " and ", length);
  }
}

void FileSource::accept(Kind kind, int64_t file_bytes) {
  if (kind == Kind::kFolder) refuse("it is a folder, not a file");
  if (kind != Kind::kRegular) {
    refuse("it is not a regular file; read a pipe or a device into memory, and load from there");
  }
  if (start_ > file_bytes || length_ > file_bytes - start_) {
    fail(Code::kInvalidArgument, description_, " has ", file_bytes, " bytes, too few for offset ",
         start_, " and length ", length_);
  }
  if (length_ < 0) length_ = file_bytes - start_;
}

void FileSource::read(uint64_t offset, void* target, size_t bytes) const {
  require_inside(offset, bytes);
  constexpr size_t kLongestRead = size_t{1} << 30;  // macOS refuses 2 GB, and Windows 4 GB.
  size_t done = 0;
  while (done < bytes) {
    const size_t count =
        read_some(start_ + static_cast<int64_t>(offset + done),
                  static_cast<std::byte*>(target) + done, std::min(bytes - done, kLongestRead));
    if (count == 0) break;
    done += count;
  }
  // After the read, since a writer sets the time before it changes the bytes.
  if (done == bytes && !has_changed()) return;
  fail(Code::kFile, description_,
       " has changed since it was opened; load it again, and to replace a model that is in use, "
       "write a new file and rename it over the old one");
}

void FileSource::refuse(std::string_view why) const {
  fail(Code::kFile, "cannot open ", description_, ": ", why);
}

void FileSource::fail_to_read(std::string_view why) const {
  fail(Code::kFile, "cannot read ", description_, ": ", why);
}

}  // namespace twite
