// What a file as a source is on every system. A port adds the calls that read it.
#pragma once

#include <string>
#include <string_view>

#include "base/source.h"

namespace twite {

class FileSource : public Source {
 public:
  enum class Kind { kRegular, kFolder, kOther };

  // These two fail for arguments that no system would take.
  explicit FileSource(const std::string& path);
  FileSource(int fd, int64_t offset, int64_t length);

  uint64_t size() const final { return static_cast<uint64_t>(length_); }
  std::string description() const final { return description_; }
  void read(uint64_t offset, void* target, size_t bytes) const final;

  [[noreturn]] void refuse(std::string_view why) const;

 protected:
  // Once the file is open. Refuses what is not a regular file, or is shorter than the range.
  void accept(Kind kind, int64_t file_bytes);
  [[noreturn]] void fail_to_read(std::string_view why) const;

 private:
  // Gives the number of bytes that it read, which is 0 only at the end of the file.
  virtual size_t read_some(int64_t position, void* target, size_t bytes) const = 0;
  // By its size and the time of its last write, which renaming and deleting leave alone.
  virtual bool has_changed() const = 0;

  std::string description_;
  int64_t start_ = 0;
  int64_t length_ = -1;
};

}  // namespace twite
