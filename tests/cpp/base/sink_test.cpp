#include "base/sink.h"

#include <gtest/gtest.h>

#include <thread>

#include "base/source.h"
#include "support/failure.h"
#include "support/folder.h"

namespace twite::test {
namespace {

TEST(Sink, WritesPiecesOfAnySizeInOrder) {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/file";
  std::string expected;
  write_file(path, [&](Sink sink) {
    sink(nullptr, 0);
    for (const size_t bytes : {1, 65535, 1, 65536, 3, 200000, 40000, 40000}) {
      const std::string piece(bytes, static_cast<char>('a' + expected.size() % 23));
      sink(piece.data(), piece.size());
      expected += piece;
    }
  });
  EXPECT_TRUE(file_text(path) == expected);
  EXPECT_EQ(folder.names(), FileNames{"file"});
}

TEST(Sink, AReaderOfTheOldFileGoesOnReadingIt) {
  const TemporaryFolder folder;
  const std::string path = folder.write("file", "old");
  const SourcePtr old = open_file(path);
  put_text(path, "newer");
  std::string text = "???";
  old->read(0, text.data(), 3);
  EXPECT_EQ(text, "old");
  EXPECT_EQ(file_text(path), "newer");
}

TEST(Sink, SaysWhyAPathIsRefused) {
  const TemporaryFolder folder;
  const std::pair<std::string, const char*> cases[] = {
      {folder.path(), "it is a folder"},
      {folder.path() + "/absent/file", "absent/file\": its folder does not exist"},
      {folder.path() + "/absent/", "its folder does not exist"},
      {folder.path() + '/' + std::string(256, 'n'), "too long"},
      {folder.path() + "/a" + '\0' + 'b', "zero byte"},
      {"", "the path is empty"},
  };
  for (const auto& each : cases) {
    expect_failure(Code::kFile, each.second, [&] { put_text(each.first, "text"); });
  }
  EXPECT_EQ(folder.names(), FileNames{});
}

TEST(Sink, AFailureLeavesTheOldFileAndNothingElse) {
  const TemporaryFolder folder;
  const std::string path = folder.write("file", "old");
  const std::string large(100000, 'x');
  expect_failure(Code::kCancelled, "stop", [&] {
    write_file(path, [&](Sink sink) {
      sink(large.data(), large.size());
      fail(Code::kCancelled, "stop");
    });
  });
  EXPECT_EQ(file_text(path), "old");
  EXPECT_EQ(folder.names(), FileNames{"file"});
}

TEST(Sink, ATemporaryThatNobodyHoldsIsRemoved) {
  const TemporaryFolder folder;
  folder.write(".file.0.tmp", "what a killed writer left");
  put_text(folder.path() + "/file", "new");
  EXPECT_EQ(folder.names(), FileNames{"file"});
}

TEST(Sink, OfTwoWritersTheLastToFinishWins) {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/file";
  const std::string half(100000, 'a');
  write_file(path, [&](Sink sink) {
    sink(half.data(), half.size());
    put_text(path, "inner");
    EXPECT_EQ(file_text(path), "inner");
    sink(half.data(), half.size());
  });
  EXPECT_TRUE(file_text(path) == half + half);
  EXPECT_EQ(folder.names(), FileNames{"file"});
}

TEST(Sink, RacingWritersLeaveOnlyWholeFiles) {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/file";
  std::vector<std::thread> writers;
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    writers.emplace_back([&path, letter] {
      for (int i = 0; i < 10; ++i) {
        put_text(path, std::string(70000, letter));
        const std::string text = file_text(path);
        EXPECT_TRUE(text == std::string(70000, text[0]));
      }
    });
  }
  for (std::thread& writer : writers) writer.join();
  EXPECT_EQ(folder.names(), FileNames{"file"});
}

}  // namespace
}  // namespace twite::test
