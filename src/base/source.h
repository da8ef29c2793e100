// The bytes of a model, in a file or in memory.
//
// A file is read with pread and never mapped: an app that overwrote a mapped file would die of
// SIGBUS. Reading is safe from many threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace twite {

class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  virtual uint64_t size() const = 0;

  // For messages: the path in quotes, or words such as "the model in memory".
  virtual std::string description() const = 0;

  // Fails with kInvalidModel past the end, and with kFile if the file has changed since it was
  // opened. Renaming or deleting it, or moving another over it, is no change.
  virtual void read(uint64_t offset, void* target, size_t bytes) const = 0;

 protected:
  void require_inside(uint64_t offset, size_t bytes) const;
};

using SourcePtr = std::shared_ptr<const Source>;

// Only regular files open, so that no read can block. A failure names the path and the cause.
SourcePtr open_file(const std::string& path);

// Opens `relative` under `folder`, and refuses a path that is absolute or climbs out with "..".
SourcePtr open_file_in(const std::string& folder, const std::string& relative);

// Duplicates `fd`. A `length` of -1 means up to the end.
SourcePtr open_descriptor(int fd, int64_t offset, int64_t length);

SourcePtr copy_memory(const void* data, size_t bytes);
SourcePtr borrow_memory(const void* data, size_t bytes);

// The folder that holds `path`, absolute, so that it outlasts a change of the working folder.
std::string folder_of(const std::string& path);

}  // namespace twite
