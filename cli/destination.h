// Finding out, before long work, whether its result can be written.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace twite::cli {

// Neither need exist.
bool is_same_file(const std::string& first, const std::string& second);

// Fails if `path` is one of the files that the command reads. An empty source is none.
void check_apart(const std::string& path, const std::vector<std::string>& sources);

// Fails unless a file can be made there.
void check_writable(const std::string& path);

// A folder beside a file, which goes again with all that is in it.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::string& file);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace twite::cli
