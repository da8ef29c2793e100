#include "support/folder.h"

#include <gtest/gtest.h>

#include <fstream>
#include <random>
#include <stdexcept>

#include "base/sink.h"
#include "base/source.h"

namespace twite::test {

namespace fs = std::filesystem;

TemporaryFolder::TemporaryFolder() {
#ifdef _WIN32
  const fs::path parent = fs::temp_directory_path();  // GoogleTest's is not UTF-8.
#else
  const fs::path parent = testing::TempDir();
#endif
  do {
    path_ = (parent / to_path("twite ø猫🐦 " + std::to_string(std::random_device()()))).string();
  } while (!fs::create_directory(to_path(path_)));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code error;
  fs::remove_all(to_path(path_), error);
  EXPECT_FALSE(error) << path_ << ": " << error.message();
}

std::string TemporaryFolder::write(const std::string& name, std::string_view content) const {
  std::string path = path_ + '/' + name;
  std::ofstream file(to_path(path), std::ios::binary);
  file << content;
  file.close();
  if (!file) throw std::runtime_error("cannot write " + path);
  return path;
}

FileNames TemporaryFolder::names() const {
  FileNames names;
  for (const auto& entry : fs::directory_iterator(to_path(path_))) {
    names.insert(entry.path().filename().string());
  }
  return names;
}

fs::path to_path(const std::string& text) { return std::u8string(text.begin(), text.end()); }

std::string file_text(const std::string& path) {
  const SourcePtr source = open_file(path);
  std::string text(static_cast<size_t>(source->size()), '?');
  source->read(0, text.data(), text.size());
  return text;
}

void put_text(const std::string& path, std::string_view text) {
  write_file(path, [&](Sink sink) { sink(text.data(), text.size()); });
}

}  // namespace twite::test
