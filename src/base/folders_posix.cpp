#include <dirent.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <memory>
#include <new>

#include "base/errno_posix.h"
#include "base/error.h"
#include "base/folders.h"

namespace twite::os {
namespace {

// Whether the error is about the path, and not about the moment.
bool leads_nowhere(int error) {
  return error == ENOENT || error == ENOTDIR || error == ENAMETOOLONG || error == ELOOP ||
         error == EACCES || error == EPERM;
}

}  // namespace

std::string user_cache_folder() {
  const auto absolute = [](const char* variable) {
    const char* path = std::getenv(variable);
    return std::string(path != nullptr && path[0] == '/' && path[1] != '\0' ? path : "");
  };
  if (std::string folder = absolute("XDG_CACHE_HOME"); !folder.empty()) return folder;
  const std::string home = absolute("HOME");
  return home.empty() ? home : home + "/.cache";
}

void make_folder(const std::string& path) { mkdir(path.c_str(), S_IRWXU); }

std::optional<std::vector<std::string>> list_folder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder && leads_nowhere(errno)) return std::nullopt;
  std::vector<std::string> names;
  while (folder) {
    errno = 0;
    const dirent* entry = readdir(folder.get());
    if (entry == nullptr && errno == 0) return names;
    if (entry == nullptr) break;
    names.emplace_back(entry->d_name);
  }
  const int error = errno;
  if (error == ENOMEM) throw std::bad_alloc();
  fail(Code::kFile, "cannot open ", quote(path), ": ", errno_words(error));
}

bool may_be_file(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 ? S_ISREG(status.st_mode) : !leads_nowhere(errno);
}

}  // namespace twite::os
