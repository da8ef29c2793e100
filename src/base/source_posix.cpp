// Files as sources, on POSIX systems.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <tuple>

#include "base/errno_posix.h"
#include "base/file_source.h"
#include "base/text.h"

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

class PosixSource final : public FileSource {
 public:
  using FileSource::FileSource;
  ~PosixSource() override {
    if (fd_ >= 0) close(fd_);
  }

  // Takes the result of the call that opened the file.
  void adopt(int fd) {
    fd_ = fd;
    if (fd < 0 || fstat(fd, &opened_) != 0) refuse(errno_words(errno));
    const Kind irregular = S_ISDIR(opened_.st_mode) ? Kind::kFolder : Kind::kOther;
    accept(S_ISREG(opened_.st_mode) ? Kind::kRegular : irregular, opened_.st_size);
  }

 private:
  size_t read_some(int64_t position, void* target, size_t bytes) const override {
    for (;;) {
      const ssize_t count = pread(fd_, target, bytes, position);
      if (count >= 0) return static_cast<size_t>(count);
      if (errno != EINTR) fail_to_read(errno_words(errno));
    }
  }

  bool has_changed() const override {
    struct stat now = {};
    return fstat(fd_, &now) != 0 || version_of(now) != version_of(opened_);
  }

  int fd_ = -1;
  struct stat opened_ = {};
};

}  // namespace

SourcePtr open_file(const std::string& path) {
  auto source = std::make_shared<PosixSource>(path);
  int fd = -1;
  do {
    // Without O_NONBLOCK, opening a pipe would wait for its writer.
    fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  } while (fd < 0 && errno == EINTR);
  source->adopt(fd);
  return source;
}

SourcePtr open_descriptor(int fd, int64_t offset, int64_t length) {
  auto source = std::make_shared<PosixSource>(fd, offset, length);
  source->adopt(fcntl(fd, F_DUPFD_CLOEXEC, 0));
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
