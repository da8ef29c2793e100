// Reading and replacing files: what only POSIX systems have.

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/sink.h"
#include "base/source.h"
#include "support/failure.h"
#include "support/folder.h"

namespace twite::test {
namespace {

// Runs `body` in a process of its own, and gives its status as waitpid does.
int status_of_child(FunctionRef<bool()> body) {
  const pid_t child = fork();
  if (child == 0) _exit(body() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST(Source, AFolderIsAbsolute) {
  EXPECT_EQ(folder_of("/a/b/net.onnx"), "/a/b");
  EXPECT_EQ(folder_of("/net.onnx"), "/");
  EXPECT_TRUE(folder_of("net.onnx").starts_with('/'));
  EXPECT_EQ(folder_of("models/net.onnx"), folder_of("net.onnx") + "/models");
}

TEST(Sink, APipeAndALoopOfLinksAreRefused) {
  const TemporaryFolder folder;
  const std::string pipe = folder.path() + "/pipe";
  const std::string loop = folder.path() + "/loop";
  const int error = mkfifo(pipe.c_str(), 0600) == 0 ? 0 : errno;
#ifdef __ANDROID__
  if (error == EACCES) GTEST_SKIP() << "SELinux lets adb's shell make no named pipe";
#endif
  ASSERT_EQ(error, 0);
  ASSERT_EQ(symlink("loop", loop.c_str()), 0);
  for (const auto& each :
       {std::pair(pipe, "not a regular file"), {loop, "loop of symbolic links"}}) {
    expect_failure(Code::kFile, each.second, [&] { open_file(each.first); });
    expect_failure(Code::kFile, each.second, [&] { put_text(each.first, "text"); });
  }
  EXPECT_EQ(folder.names(), (FileNames{"loop", "pipe"}));
}

TEST(Sink, TakesTheLongestName) {
  const TemporaryFolder folder;
  const std::string name(255, 'n');
  put_text(folder.path() + '/' + name, "text");
  EXPECT_EQ(folder.names(), FileNames{name});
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
    EXPECT_EQ(folder.names(), FileNames{"file"});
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
    EXPECT_EQ(folder.names().size(), 2U);
  }
  put_text(path, "new");
  EXPECT_EQ(file_text(path), "new");
  EXPECT_EQ(folder.names(), FileNames{"file"});
}

}  // namespace
}  // namespace twite::test
