#include "support/folder.h"

#include <ftw.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace twite::test {

TemporaryFolder::TemporaryFolder() : path_(testing::TempDir() + "twite-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

TemporaryFolder::~TemporaryFolder() {
  const auto remove_entry = [](const char* path, const struct stat*, int, FTW*) {
    return std::remove(path);
  };
  EXPECT_EQ(nftw(path_.c_str(), remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0) << path_;
}

std::string TemporaryFolder::write(const std::string& name, std::string_view content) const {
  std::string path = path_ + '/' + name;
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) throw std::runtime_error("cannot open " + path);
  const bool whole = std::fwrite(content.data(), 1, content.size(), file) == content.size();
  if (std::fclose(file) != 0 || !whole) throw std::runtime_error("cannot write " + path);
  return path;
}

}  // namespace twite::test
