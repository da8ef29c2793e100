// Files as sources, on POSIX systems.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <tuple>

#include "base/errno_posix.h"
#include "base/error.h"
#include "base/source.h"

namespace twite {
namespace {

static_assert(sizeof(off_t) == 8, "build with _FILE_OFFSET_BITS=64");

// Not the time of the last change of status, which renaming and deleting also set.
auto version_of(const struct stat& status) {
#ifdef __APPLE__
  const timespec& time = status.st_mtimespec;
#else
  const timespec& time = status.st_mtim;
#endif
  return std::tuple(status.st_size, time.tv_sec, time.tv_nsec);
}

class FileSource final : public Source {
 public:
  explicit FileSource(std::string description) : description_(std::move(description)) {}
  ~FileSource() override {
    if (fd_ >= 0) close(fd_);
  }

  // Takes the result of the call that opened the file.
  void adopt(int fd, int64_t offset, int64_t length) {
    fd_ = fd;
    if (fd < 0 || fstat(fd, &opened_) != 0) refuse(errno_words(errno));
    if (S_ISDIR(opened_.st_mode)) refuse("it is a folder, not a file");
    if (!S_ISREG(opened_.st_mode)) {
      refuse("it is not a regular file; read a pipe or a device into memory, and load from there");
    }
    if (offset > opened_.st_size || length > opened_.st_size - offset) {
      fail(Code::kInvalidArgument, description_, " has ", opened_.st_size,
           " bytes, too few for offset ", offset, " and length ", length);
    }
    start_ = offset;
    size_ = static_cast<uint64_t>(length >= 0 ? length : opened_.st_size - offset);
  }

  [[noreturn]] void refuse(std::string_view why) const {
    fail(Code::kFile, "cannot open ", description_, ": ", why);
  }

  uint64_t size() const override { return size_; }
  std::string description() const override { return description_; }

  void read(uint64_t offset, void* target, size_t bytes) const override {
    require_inside(offset, bytes);
    constexpr size_t kLongestRead = size_t{1} << 30;  // macOS refuses 2 GB.
    for (size_t done = 0; done < bytes;) {
      const ssize_t count =
          pread(fd_, static_cast<std::byte*>(target) + done, std::min(bytes - done, kLongestRead),
                start_ + static_cast<int64_t>(offset + done));
      if (count == 0) fail_changed();
      if (count > 0) {
        done += static_cast<size_t>(count);
      } else if (errno != EINTR) {
        fail(Code::kFile, "cannot read ", description_, ": ", errno_words(errno));
      }
    }
    // After the read, since a writer sets the time before it changes the bytes.
    struct stat now = {};
    if (fstat(fd_, &now) != 0 || version_of(now) != version_of(opened_)) fail_changed();
  }

 private:
  [[noreturn]] void fail_changed() const {
    fail(Code::kFile, description_,
         " has changed since it was opened; load it again, and to replace a model that is in use, "
         "write a new file and rename it over the old one");
  }

  std::string description_;
  int fd_ = -1;
  struct stat opened_ = {};
  int64_t start_ = 0;
  uint64_t size_ = 0;
};

}  // namespace

SourcePtr open_file(const std::string& path) {
  auto source = std::make_shared<FileSource>(quote(path));
  if (path.find('\0') != std::string::npos) source->refuse("the path has a zero byte in it");
  int fd = -1;
  do {
    // Without O_NONBLOCK, opening a pipe would wait for its writer.
    fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  } while (fd < 0 && errno == EINTR);
  source->adopt(fd, 0, -1);
  return source;
}

SourcePtr open_descriptor(int fd, int64_t offset, int64_t length) {
  if (offset < 0 || length < -1) {
    fail(Code::kInvalidArgument, "the offset must be 0 or more and the length -1 or more, but got ",
         offset, " and ", length);
  }
  auto source = std::make_shared<FileSource>(str("file descriptor ", fd));
  source->adopt(fcntl(fd, F_DUPFD_CLOEXEC, 0), offset, length);
  return source;
}

std::string folder_of(const std::string& path) {
  // Links are left as they are: caches of models keep a folder of links to files stored elsewhere.
  const size_t slash = path.rfind('/');
  const std::string folder = slash == std::string::npos ? "" : path.substr(0, slash);
  if (path.starts_with('/')) return folder.empty() ? "/" : folder;
  std::array<char, PATH_MAX> current{};
  if (getcwd(current.data(), current.size()) == nullptr) return folder.empty() ? "." : folder;
  return folder.empty() ? current.data() : str(current.data(), '/', folder);
}

}  // namespace twite
