#include "base/source.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <filesystem>

#include "support/failure.h"
#include "support/folder.h"

namespace twite::test {
namespace {

std::string text_of(const SourcePtr& source, uint64_t offset, size_t bytes) {
  std::string text(bytes, '?');
  source->read(offset, text.data(), bytes);
  return text;
}

int descriptor_of(const std::string& path) {
#ifdef _WIN32
  return _wopen(to_path(path).c_str(), O_RDONLY);
#else
  return open(path.c_str(), O_RDONLY);
#endif
}

TEST(Source, EveryKindReadsItsBytesAndNoOthers) {
  const TemporaryFolder folder;
  const std::string content = "0123456789";
  const int fd = descriptor_of(folder.write("padded", "abc" + content + "xyz"));
  const std::array sources = {open_file(folder.write("plain", content)), open_descriptor(fd, 3, 10),
                              copy_memory(content.data(), 10), borrow_memory(content.data(), 10)};
  close(fd);
  for (const SourcePtr& source : sources) {
    EXPECT_EQ(source->size(), 10U);
    EXPECT_EQ(text_of(source, 7, 3), "789");
    EXPECT_EQ(text_of(source, 10, 0), "");
    expect_failure(Code::kInvalidModel, "truncated", [&] { text_of(source, 8, 3); });
    expect_failure(Code::kInvalidModel, "truncated", [&] { text_of(source, UINT64_MAX, 2); });
  }
}

TEST(Source, CopiedMemoryIsItsOwn) {
  std::string content = "abc";
  const SourcePtr copied = copy_memory(content.data(), 3);
  const SourcePtr borrowed = borrow_memory(content.data(), 3);
  content[0] = 'x';
  EXPECT_EQ(text_of(copied, 0, 3), "abc");
  EXPECT_EQ(text_of(borrowed, 0, 3), "xbc");
}

TEST(Source, ADescriptorKeepsItsPositionAndItsRangeIsChecked) {
  const TemporaryFolder folder;
  const int fd = descriptor_of(folder.write("file", "0123456789"));
  ASSERT_EQ(lseek(fd, 2, SEEK_SET), 2);
  EXPECT_EQ(text_of(open_descriptor(fd, 6, -1), 0, 4), "6789");
  EXPECT_EQ(lseek(fd, 0, SEEK_CUR), 2);
  expect_failure(Code::kInvalidArgument, "has 10 bytes", [&] { open_descriptor(fd, 6, 5); });
  expect_failure(Code::kInvalidArgument, "has 10 bytes", [&] { open_descriptor(fd, 11, -1); });
  expect_failure(Code::kInvalidArgument, "offset", [&] { open_descriptor(fd, -1, 1); });
  close(fd);
  expect_failure(Code::kFile, "not open for reading", [] { open_descriptor(-1, 0, -1); });
}

TEST(Source, SaysWhyAPathDoesNotOpen) {
  const TemporaryFolder folder;
  expect_failure(Code::kFile, "absent\": no such file",
                 [&] { open_file(folder.path() + "/absent"); });
  expect_failure(Code::kFile, "it is a folder", [&] { open_file(folder.path()); });
  expect_failure(Code::kFile, "zero byte", [&] { open_file(folder.write("a", "a") + '\0' + 'b'); });
}

TEST(Source, OutlivesARenameOverItsFileAndARemoval) {
  const TemporaryFolder folder;
  const std::string path = folder.write("model", "old");
  const SourcePtr source = open_file(path);
  put_text(path, "newer");
  const SourcePtr next = open_file(path);
  std::filesystem::rename(to_path(path), to_path(path + " moved"));
  ASSERT_TRUE(std::filesystem::remove(to_path(path + " moved")));
  EXPECT_EQ(text_of(source, 0, 3), "old");
  EXPECT_EQ(text_of(next, 0, 5), "newer");
}

TEST(Source, AFileThatWasOverwrittenIsAnError) {
  const TemporaryFolder folder;
  for (const char* next : {"", "longer", "new"}) {
    const std::string path = folder.write("model", "old");
    const auto long_ago = std::filesystem::last_write_time(to_path(path)) - std::chrono::hours(24);
    std::filesystem::last_write_time(to_path(path), long_ago);
    const SourcePtr source = open_file(path);
    folder.write("model", next);
    expect_failure(Code::kFile, "has changed", [&] { text_of(source, 0, 3); });
  }
}

TEST(Source, AModelMayNameOnlyFilesInItsFolder) {
  const TemporaryFolder folder;
  const std::string inner = folder.path() + "/inner";
  ASSERT_TRUE(std::filesystem::create_directory(to_path(inner)));
  const std::string outside = folder.write("outside", "no");
  folder.write("inner/..weights", "yes");
  EXPECT_EQ(text_of(open_file_in(inner, "./..weights"), 0, 3), "yes");
  for (const char* path : {"../outside", "a/../../outside", "..\\outside", ".. /outside",
                           "C:outside", "", outside.c_str()}) {
    expect_failure(Code::kInvalidModel, "own folder", [&] { open_file_in(inner, path); });
  }
}

}  // namespace
}  // namespace twite::test
