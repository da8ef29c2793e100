#include "faults/process.h"

#include <dirent.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "base/memory.h"
#include "base/text.h"
#include "faults/injection.h"
#include "support/allocations.h"

namespace twite::test {
namespace {

[[noreturn]] void throw_errno(const char* call) {
  throw std::system_error(errno, std::generic_category(), call);
}

int64_t open_descriptors() {
  DIR* folder = opendir("/proc/self/fd");
  if (folder == nullptr) throw_errno("opendir");
  int64_t count = 0;
  while (readdir(folder) != nullptr) ++count;
  closedir(folder);
  return count;
}

int test_parts() {
  return testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count();
}

// On a disk, each file that is replaced waits for its blocks, which takes a hundred times as long.
[[maybe_unused]] const bool kFoldersAreInMemory =
    access("/dev/shm", W_OK) == 0 && setenv("TEST_TMPDIR", "/dev/shm/", 0) == 0;

}  // namespace

bool in_full() {
  const char* form = std::getenv("TWITE_FAULTS");
  return form != nullptr && std::string_view(form) == "all";
}

pid_t start_child(FunctionRef<void()> body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) throw_errno("fork");
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const int before = test_parts();
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  std::fflush(nullptr);
  _exit(test_parts() == before ? 0 : 1);
}

std::string await_child(pid_t child) {
  int status = 0;
  if (waitpid(child, &status, 0) != child) throw_errno("waitpid");
  if (WIFSIGNALED(status)) {
    return WTERMSIG(status) == SIGALRM ? "hung" : str("ended by signal ", WTERMSIG(status));
  }
  return WEXITSTATUS(status) == 0 ? "" : "failed, as it says above";
}

void* shared_bytes(size_t bytes) {
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) throw_errno("mmap");
  return data;
}

Holdings Holdings::now() {
  return {heap_blocks_live(), static_cast<int64_t>(memory_in_use()), pages_mapped(),
          open_descriptors(), threads_unjoined()};
}

Holdings Holdings::operator-(const Holdings& other) const {
  return {heap_blocks - other.heap_blocks, buffer_bytes - other.buffer_bytes, pages - other.pages,
          descriptors - other.descriptors, threads - other.threads};
}

std::string Holdings::text() const {
  return str(heap_blocks, " heap blocks, ", buffer_bytes, " bytes in buffers, ", pages,
             " mapped pages, ", descriptors, " descriptors and ", threads, " threads");
}

// statm is quicker, but its count lags by up to 64 pages for each core.
int64_t resident_bytes() {
  std::ifstream file("/proc/self/smaps_rollup");
  for (std::string word; file >> word;) {
    int64_t kilobytes = 0;
    if (word == "Anonymous:" && file >> kilobytes) return kilobytes << 10;
  }
  throw std::runtime_error("/proc/self/smaps_rollup does not give the resident memory");
}

}  // namespace twite::test
