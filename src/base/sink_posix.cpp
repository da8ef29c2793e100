// Replacing a file, on POSIX systems. The lock on a temporary is flock's.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdio>
#include <optional>
#include <utility>

#include "base/errno_posix.h"
#include "base/replacement.h"

namespace twite {
namespace {

class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(const std::string& path, int flags, mode_t mode = 0) {
    do {
      fd_ = open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode);
    } while (fd_ < 0 && errno == EINTR);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  bool is_open() const { return fd_ >= 0; }

  // These three give 0, or the error. For the first that is ENOENT if `path` is not this file's.
  int find_at(const std::string& path) const {
    struct stat mine = {};
    struct stat there = {};
    if (fstat(fd_, &mine) != 0 || lstat(path.c_str(), &there) != 0) return errno;
    return mine.st_dev == there.st_dev && mine.st_ino == there.st_ino ? 0 : ENOENT;
  }
  int try_lock() const { return flock(fd_, LOCK_EX | LOCK_NB) == 0 ? 0 : errno; }
  int sync() const {
#ifdef F_FULLFSYNC  // Apple's fsync leaves the bytes in the drive's cache.
    if (fcntl(fd_, F_FULLFSYNC) == 0) return 0;
#endif
    while (fsync(fd_) != 0) {
      if (errno != EINTR) return errno == EINVAL ? 0 : errno;  // Not every file system can.
    }
    return 0;
  }

 private:
  int fd_ = -1;
};

// Up to and with the last slash.
std::string folder_prefix(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

void remove_if_abandoned(const std::string& path) {
  const Descriptor file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct stat status = {};
  if (!file.is_open() || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  const int error = file.try_lock();
  if (error == EWOULDBLOCK) return;
  // On a file system without locks, only its age tells.
  using Clock = std::chrono::system_clock;
  const auto now =
      std::chrono::duration_cast<std::chrono::seconds>(Clock::now().time_since_epoch());
  constexpr int64_t kLongestPauseSeconds = 3600;
  if (error != 0 && now.count() - status.st_mtime < kLongestPauseSeconds) return;
  if (file.find_at(path) == 0) unlink(path.c_str());
}

class PosixReplacement final : public Replacement {
 public:
  using Replacement::Replacement;
  ~PosixReplacement() override {
    if (!temporary_.empty() && file_.find_at(temporary_) != ENOENT) unlink(temporary_.c_str());
  }

  void create() {
    const std::optional<struct stat> old = find_target();
    // What was private is at no time open to others.
    create_temporary(old ? 0600 : 0666);
    if (old) {
      // Only root may give a file away, and some file systems have neither owners nor modes.
      const bool same_group = fchown(file_.get(), old->st_uid, old->st_gid) == 0 ||
                              fchown(file_.get(), static_cast<uid_t>(-1), old->st_gid) == 0;
      fchmod(file_.get(), old->st_mode & (same_group ? 0777 : 0707));
    }
  }

  size_t write_some(const char* data, size_t bytes) override {
    for (;;) {
      const ssize_t count = write(file_.get(), data, bytes);
      if (count > 0) return static_cast<size_t>(count);
      if (count == 0 || errno != EINTR) refuse(errno_words(count == 0 ? ENOSPC : errno));
    }
  }

  void finish() override {
    if (const int error = file_.sync()) refuse(errno_words(error));
    const int error = file_.find_at(temporary_);
    if (error == ENOENT) refuse("its temporary file was removed meanwhile; try again");
    if (error != 0) refuse(errno_words(error));
  }

  void commit() override {
    if (std::rename(temporary_.c_str(), target_.c_str()) != 0) refuse(errno_words(errno));
    temporary_.clear();
  }

  void sync_name() noexcept override {
    const Descriptor folder(folder_, O_RDONLY | O_DIRECTORY);
    if (folder.is_open()) folder.sync();
  }

  void revoke() noexcept override { unlink(target_.c_str()); }

 private:
  // Follows links, so that they stay. Gives the status of the file that is there, if there is one.
  std::optional<struct stat> find_target() {
    struct stat status = {};
    const bool exists = stat(path().c_str(), &status) == 0;
    if (!exists && errno != ENOENT) refuse(errno_words(errno));
    if (exists) {
      if (S_ISDIR(status.st_mode)) refuse_folder();
      if (!S_ISREG(status.st_mode)) refuse_device();
      if (access(path().c_str(), W_OK) != 0) refuse(errno_words(errno));
    }
    constexpr int kMostLinks = 64;
    target_ = path();
    std::array<char, PATH_MAX> link{};
    for (int links = 0; links < kMostLinks; ++links) {
      const ssize_t length = readlink(target_.c_str(), link.data(), link.size());
      if (length <= 0) return exists ? std::optional(status) : std::nullopt;
      const std::string next(link.data(), static_cast<size_t>(length));
      target_ = next.starts_with('/') ? next : folder_prefix(target_) + next;
    }
    refuse(errno_words(ELOOP));
  }

  void create_temporary(mode_t mode) {
    const std::string folder = folder_prefix(target_);
    folder_ = folder + '.';
    choose_temporary(target_.substr(folder.size()), [&](const std::string& offered) {
      std::string name = folder + offered;
      remove_if_abandoned(name);
      Descriptor file(name, O_WRONLY | O_CREAT | O_EXCL, mode);
      if (!file.is_open()) {
        if (errno == EEXIST) return false;
        if (errno == ENOENT) refuse_absent_folder();
        refuse(errno_words(errno));
      }
      // Until it is locked, another writer may take it for abandoned.
      if (file.try_lock() == EWOULDBLOCK || file.find_at(name) == ENOENT) return false;
      file_ = std::move(file);
      temporary_ = std::move(name);
      return true;
    });
  }

  std::string target_;  // Where the path's links lead.
  std::string folder_;  // Made ahead, since nothing may fail once the file is renamed.
  std::string temporary_;
  Descriptor file_;
};

}  // namespace

std::unique_ptr<Replacement> Replacement::begin(const std::string& path) {
  auto file = std::make_unique<PosixReplacement>(path);
  file->create();
  return file;
}

}  // namespace twite
