// Reading and replacing files: what only Windows has.

#include <gtest/gtest.h>
#include <io.h>

#include <array>
#include <vector>

#include "base/sink.h"
#include "base/source.h"
#include "base/win32.h"
#include "support/failure.h"
#include "support/folder.h"

namespace twite::test {
namespace {

std::wstring wide(const std::string& path) { return win32::long_path(path).text; }

TEST(WindowsPaths, BecomeAbsoluteAndLoseTheirLimit) {
  const std::pair<const char*, const wchar_t*> cases[] = {
      {"C:/a/./b/../ø🐦.onnx", LR"(\\?\C:\a\ø🐦.onnx)"},
      {R"(\\server\share/a\..\net)", LR"(\\?\UNC\server\share\net)"},
      {R"(\\?\C:\a/weights)", LR"(\\?\C:\a\weights)"},
      {R"(\\?\UNC\server\share\net)", LR"(\\?\UNC\server\share\net)"},
      {R"(\\.\C:\net)", LR"(\\?\C:\net)"},
  };
  for (const auto& [path, expected] : cases) EXPECT_EQ(wide(path), expected) << path;
  EXPECT_EQ(folder_of("C:/a\\b/net.onnx"), R"(C:\a\b)");
  EXPECT_EQ(folder_of("C:/net.onnx"), R"(C:\)");
  EXPECT_EQ(folder_of(R"(\\server\share\net.onnx)"), R"(\\server\share)");
  EXPECT_EQ(folder_of("net.onnx").substr(1, 2), R"(:\)");
  EXPECT_EQ(folder_of("models/net.onnx"), folder_of("net.onnx") + R"(\models)");
}

TEST(WindowsPaths, MayBeLongerThan260Characters) {
  const TemporaryFolder folder;
  std::vector<std::string> levels{folder.path()};
  while (levels.back().size() < 600) {
    levels.push_back(levels.back() + '/' + std::string(100, 'd'));
    ASSERT_TRUE(CreateDirectoryW(wide(levels.back()).c_str(), nullptr));
  }
  const std::string path = levels.back() + "/模型";
  put_text(path, "old");
  put_text(path, "newer");
  EXPECT_EQ(file_text(path), "newer");
  EXPECT_EQ(open_file_in(folder_of(path), "模型")->size(), 5U);
  const std::string longest_name = levels.back() + '/' + std::string(255, 'n');
  put_text(longest_name, "text");
  EXPECT_TRUE(DeleteFileW(wide(longest_name).c_str()));
  EXPECT_TRUE(DeleteFileW(wide(path).c_str()));
  for (; levels.size() > 1; levels.pop_back()) RemoveDirectoryW(wide(levels.back()).c_str());
}

TEST(WindowsPaths, EachBadOneHasItsOwnWords) {
  const TemporaryFolder folder;
  const std::pair<std::string, const char*> cases[] = {
      {"NUL", "a device or a pipe"},
      {R"(\\.\pipe\twite)", "a device or a pipe"},
      {R"(\\.\)", "a device or a pipe"},
      {folder.path() + "/caf\xe9", "is not UTF-8"},
      {folder.path() + "/what?", R"(has one of < > : " | ? *)"},
      {folder.path() + '/' + std::string(100000, 'n'), "too long"},
  };
  for (const auto& each : cases) {
    expect_failure(Code::kFile, each.second, [&] { open_file(each.first); });
    expect_failure(Code::kFile, each.second, [&] { put_text(each.first, "text"); });
  }
  expect_failure(Code::kFile, "has one of", [&] { put_text(folder.path() + "/12:30", "text"); });
  EXPECT_EQ(folder.names(), FileNames{});
}

TEST(WindowsFiles, ADescriptorOfAPipeIsRefused) {
  std::array<int, 2> ends{};
  ASSERT_EQ(_pipe(ends.data(), 512, 0), 0);
  expect_failure(Code::kFile, "not a regular file", [&] { open_descriptor(ends[0], 0, -1); });
  for (const int end : ends) _close(end);
}

TEST(WindowsFiles, OneThatIsNotSharedIsNamedAndKept) {
  const TemporaryFolder folder;
  const std::string path = folder.write("file", "old");
  {
    const win32::Handle theirs(
        CreateFileW(wide(path).c_str(), GENERIC_READ, 0, nullptr, OPEN_EXISTING, 0, nullptr));
    ASSERT_TRUE(theirs.is_open());
    expect_failure(Code::kFile, "it is in use", [&] { open_file(path); });
    expect_failure(Code::kFile, "it is in use", [&] { put_text(path, "new"); });
  }
  EXPECT_EQ(file_text(path), "old");
  EXPECT_EQ(folder.names(), FileNames{"file"});
}

TEST(WindowsFiles, OneThatIsReadOnlyIsKept) {
  const TemporaryFolder folder;
  const std::string path = folder.write("file", "old");
  ASSERT_TRUE(SetFileAttributesW(wide(path).c_str(), FILE_ATTRIBUTE_READONLY));
  expect_failure(Code::kFile, "marked as read-only", [&] { put_text(path, "new"); });
  EXPECT_EQ(file_text(path), "old");
  EXPECT_TRUE(SetFileAttributesW(wide(path).c_str(), FILE_ATTRIBUTE_NORMAL));
}

}  // namespace
}  // namespace twite::test
