#include <dirent.h>
#include <sys/stat.h>

#include <cstdlib>
#include <memory>

#include "base/folders.h"

namespace twite::os {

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
  if (!folder) return std::nullopt;
  std::vector<std::string> names;
  while (const dirent* entry = readdir(folder.get())) names.emplace_back(entry->d_name);
  return names;
}

}  // namespace twite::os
