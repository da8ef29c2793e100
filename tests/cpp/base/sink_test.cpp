#include "base/sink.h"

#include <dirent.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>
#include <thread>

#include "base/source.h"
#include "support/failure.h"
#include "support/folder.h"

namespace twite::test {
namespace {

std::string file_text(const std::string& path) {
  const SourcePtr source = open_file(path);
  std::string text(static_cast<size_t>(source->size()), '?');
  source->read(0, text.data(), text.size());
  return text;
}

void put_text(const std::string& path, std::string_view text) {
  write_file(path, [&](Sink sink) { sink(text.data(), text.size()); });
}

using FileNames = std::set<std::string>;

FileNames names_in(const TemporaryFolder& folder) {
  FileNames names;
  DIR* listing = opendir(folder.path().c_str());
  while (const dirent* entry = readdir(listing)) names.insert(entry->d_name);
  closedir(listing);
  names.erase(".");
  names.erase("..");
  return names;
}

// Runs `body` in a process of its own, and gives its status as waitpid does.
int status_of_child(FunctionRef<bool()> body) {
  const pid_t child = fork();
  if (child == 0) _exit(body() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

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
  EXPECT_EQ(names_in(folder), FileNames{"file"});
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

TEST(Sink, KeepsPermissionsAndLinks) {
  const TemporaryFolder folder;
  const std::string real = folder.write("real", "old");
  const std::string link = folder.path() + "/link";
  const std::string dangling = folder.path() + "/dangling";
  ASSERT_EQ(chmod(real.c_str(), 0640), 0);
  ASSERT_EQ(symlink("real", link.c_str()), 0);
  ASSERT_EQ(symlink((folder.path() + "/later").c_str(), dangling.c_str()), 0);
  put_text(link, "new");
  put_text(dangling, "made");
  EXPECT_EQ(file_text(real), "new");
  EXPECT_EQ(file_text(folder.path() + "/later"), "made");
  struct stat status = {};
  ASSERT_EQ(stat(real.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0640U);
}

TEST(Sink, TakesTheLongestName) {
  const TemporaryFolder folder;
  const std::string name(255, 'n');
  put_text(folder.path() + '/' + name, "text");
  EXPECT_EQ(names_in(folder), FileNames{name});
}

TEST(Sink, SaysWhyAPathIsRefused) {
  const TemporaryFolder folder;
  const std::string pipe = folder.path() + "/pipe";
  const std::string loop = folder.path() + "/loop";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  ASSERT_EQ(symlink("loop", loop.c_str()), 0);
  const std::pair<std::string, const char*> cases[] = {
      {folder.path(), "it is a folder"},
      {pipe, "not a regular file"},
      {loop, "loop of symbolic links"},
      {folder.path() + "/absent/file", "absent/file\": its folder does not exist"},
      {folder.path() + "/absent/", "its folder does not exist"},
      {folder.path() + '/' + std::string(256, 'n'), "too long"},
      {folder.path() + "/a" + '\0' + 'b', "zero byte"},
      {"", "the path is empty"},
  };
  for (const auto& each : cases) {
    expect_failure(Code::kFile, each.second, [&] { put_text(each.first, "text"); });
  }
  EXPECT_EQ(names_in(folder), (FileNames{"loop", "pipe"}));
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
  EXPECT_EQ(names_in(folder), FileNames{"file"});
}

// A limit on the size of files stands for a full disk: a short write, and then an error.
TEST(Sink, AFullDiskLeavesTheOldFileAndNothingElse) {
  const TemporaryFolder folder;
  const std::string path = folder.write("file", "old");
  for (const size_t bytes : {2000, 200000}) {
    const int status = status_of_child([&] {
      const rlimit limit{1000, 1000};
      if (std::signal(SIGXFSZ, SIG_IGN) == SIG_ERR || setrlimit(RLIMIT_FSIZE, &limit) != 0) {
        return false;
      }
      try {
        put_text(path, std::string(bytes, 'x'));
      } catch (const Failure& failure) {
        return failure.code() == Code::kFile &&
               std::string_view(failure.what()).ends_with("larger than the system allows");
      }
      return false;
    });
    EXPECT_EQ(status, 0);
    EXPECT_EQ(file_text(path), "old");
    EXPECT_EQ(names_in(folder), FileNames{"file"});
  }
}

TEST(Sink, KillsLeaveTheOldFileAndOneTemporaryUntilTheNextWrite) {
  const TemporaryFolder folder;
  const std::string path = folder.write("file", "old");
  const std::string large(100000, 'x');
  for (int kills = 0; kills < 3; ++kills) {
    const int status = status_of_child([&] {
      write_file(path, [&](Sink sink) {
        sink(large.data(), large.size());
        kill(getpid(), SIGKILL);
      });
      return true;
    });
    EXPECT_TRUE(WIFSIGNALED(status));
    EXPECT_EQ(file_text(path), "old");
    EXPECT_EQ(names_in(folder).size(), 2U);
  }
  put_text(path, "new");
  EXPECT_EQ(file_text(path), "new");
  EXPECT_EQ(names_in(folder), FileNames{"file"});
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
  EXPECT_EQ(names_in(folder), FileNames{"file"});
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
  EXPECT_EQ(names_in(folder), FileNames{"file"});
}

}  // namespace
}  // namespace twite::test
