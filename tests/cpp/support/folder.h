// A temporary folder, removed with all that is in it. Its name has spaces, and more than ASCII.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>

namespace twite::test {

using FileNames = std::set<std::string>;

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

  // Gives the file's path. A file that is there already is overwritten in place.
  std::string write(const std::string& name, std::string_view content) const;

  FileNames names() const;

 private:
  std::string path_;
};

// For UTF-8, which a path made straight from a string would not take on Windows.
std::filesystem::path to_path(const std::string& text);

// Through the library's own open_file and write_file.
std::string file_text(const std::string& path);
void put_text(const std::string& path, std::string_view text);

}  // namespace twite::test
