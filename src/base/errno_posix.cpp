#include "base/errno_posix.h"

#include <cerrno>
#include <utility>

#include "base/text.h"

namespace twite {

std::string errno_words(int error) {
  static constexpr std::pair<int, const char*> kCauses[] = {
      {ENOENT, "no such file"},
      {ENOTDIR, "no such file, since a part of the path is not a folder"},
      {EACCES, "permission denied"},
      {EPERM, "permission denied"},
      {EMFILE, "the process has too many open files"},
      {ENAMETOOLONG, "the path is too long"},
      {ELOOP, "the path has a loop of symbolic links"},
      {EBADF, "it is not open for reading"},
      {EIO, "the storage reports an error"},
      {ENOSPC, "the disk is full"},
      {EDQUOT, "the user's share of the disk is full"},
      {EFBIG, "the file would be larger than the system allows"},
      {EROFS, "the file system is read-only"},
  };
  for (const auto& [number, words] : kCauses) {
    if (number == error) return words;
  }
  return str("system error ", error);
}

}  // namespace twite
