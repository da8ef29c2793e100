// The linker's --wrap sends each call of NAME to __wrap_NAME, and __real_NAME is the C library's.
#include "faults/injection.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdlib>

namespace twite::test {
namespace {

std::atomic<int> exposures{0};
std::atomic<Fault> planned{Fault::kMemory};
std::atomic<int64_t> first_failing{INT64_MAX};
std::atomic<int64_t> last_failing{INT64_MAX};
std::atomic<int64_t> counted{0};
std::atomic<int64_t> struck{0};
std::atomic<int64_t> pages{0};
std::atomic<int64_t> threads{0};

thread_local std::array<char, 32> disk_calls;  // The first so many.
thread_local size_t disk_call_count = 0;

void note_disk_call(char kind) {
  const bool repeats =
      kind == 'w' && disk_call_count > 0 && disk_calls[disk_call_count - 1] == kind;
  if (!repeats && disk_call_count < disk_calls.size()) disk_calls[disk_call_count++] = kind;
}

bool strikes(Fault fault, int error) {
  if (exposures == 0 || planned != fault) return false;
  const int64_t index = counted++;
  if (index < first_failing || index > last_failing) return false;
  // Endless signals would let no call finish.
  if (fault == Fault::kInterruption && (index - first_failing) % 2 != 0) return false;
  ++struck;
  errno = error;
  return true;
}

bool strikes_file(Fault fault, int error) {
  if (strikes(Fault::kKill, 0)) kill(getpid(), SIGKILL);
  return strikes(fault, error);
}

bool lacks_memory() { return strikes(Fault::kMemory, ENOMEM); }
bool is_interrupted() { return strikes(Fault::kInterruption, EINTR); }

// A signal that comes in mid-transfer gives a short count, and no error.
size_t transferred(size_t bytes) { return bytes > 1 && is_interrupted() ? bytes / 2 : bytes; }

int64_t pages_for(size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return static_cast<int64_t>((bytes + page - 1) / page);
}

}  // namespace

void plan_fault(Fault fault, int64_t index, bool onward) {
  planned = fault;
  first_failing = index;
  last_failing = onward ? INT64_MAX : index;
  counted = 0;
  struck = 0;
}

void end_fault() { first_failing = INT64_MAX; }
int64_t calls_counted() { return counted; }
int64_t faults_struck() { return struck; }
int64_t pages_mapped() { return pages; }
int64_t threads_unjoined() { return threads; }

std::string disk_calls_of(FunctionRef<void()> body) {
  disk_call_count = 0;
  body();
  return {disk_calls.data(), disk_call_count};
}

Exposure::Exposure() { ++exposures; }
Exposure::~Exposure() { --exposures; }

}  // namespace twite::test

using namespace twite::test;

#pragma GCC visibility push(default)
extern "C" {

// ---- Memory

#ifdef TWITE_WRAPS_MALLOC
void* __real_malloc(size_t bytes);
void* __wrap_malloc(size_t bytes) { return lacks_memory() ? nullptr : __real_malloc(bytes); }

int __real_posix_memalign(void** block, size_t alignment, size_t bytes);
int __wrap_posix_memalign(void** block, size_t alignment, size_t bytes) {
  return lacks_memory() ? ENOMEM : __real_posix_memalign(block, alignment, bytes);
}
#else
// These replace glibc's, so what the C and C++ runtimes allocate for the library fails too: an
// exception, a thread's variables, a folder's buffer.
void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);
void* __libc_realloc(void* block, size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);

void* malloc(size_t bytes) noexcept { return lacks_memory() ? nullptr : __libc_malloc(bytes); }
void* calloc(size_t count, size_t bytes) noexcept {
  return lacks_memory() ? nullptr : __libc_calloc(count, bytes);
}
void* realloc(void* block, size_t bytes) noexcept {
  return lacks_memory() ? nullptr : __libc_realloc(block, bytes);
}
void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return lacks_memory() ? nullptr : __libc_memalign(alignment, bytes);
}
#endif

void* __real_mmap64(void* place, size_t bytes, int protection, int flags, int fd, off64_t offset);
void* __wrap_mmap64(void* place, size_t bytes, int protection, int flags, int fd, off64_t offset) {
  if (lacks_memory()) return MAP_FAILED;
  void* mapped = __real_mmap64(place, bytes, protection, flags, fd, offset);
  if (mapped != MAP_FAILED) pages += pages_for(bytes);
  return mapped;
}

int __real_munmap(void* place, size_t bytes);
int __wrap_munmap(void* place, size_t bytes) {
  const int result = __real_munmap(place, bytes);
  if (result == 0) pages -= pages_for(bytes);
  return result;
}

// ---- Files

int __real_open64(const char* path, int flags, ...);
int __wrap_open64(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (strikes_file(Fault::kOpen, EMFILE) || is_interrupted()) return -1;
  return __real_open64(path, flags, mode);
}

DIR* __real_opendir(const char* path);
DIR* __wrap_opendir(const char* path) {
  return strikes_file(Fault::kOpen, EMFILE) ? nullptr : __real_opendir(path);
}

dirent64* __real_readdir64(DIR* folder);
dirent64* __wrap_readdir64(DIR* folder) {
  return strikes_file(Fault::kRead, EIO) ? nullptr : __real_readdir64(folder);
}

ssize_t __real_pread64(int fd, void* target, size_t bytes, off64_t offset);
ssize_t __wrap_pread64(int fd, void* target, size_t bytes, off64_t offset) {
  if (strikes_file(Fault::kRead, EIO) || is_interrupted()) return -1;
  return __real_pread64(fd, target, transferred(bytes), offset);
}

int __real_stat64(const char* path, struct stat64* status);
int __wrap_stat64(const char* path, struct stat64* status) {
  return strikes_file(Fault::kStatus, EIO) ? -1 : __real_stat64(path, status);
}

int __real_lstat64(const char* path, struct stat64* status);
int __wrap_lstat64(const char* path, struct stat64* status) {
  return strikes_file(Fault::kStatus, EIO) ? -1 : __real_lstat64(path, status);
}

int __real_fstat64(int fd, struct stat64* status);
int __wrap_fstat64(int fd, struct stat64* status) {
  return strikes_file(Fault::kStatus, EIO) ? -1 : __real_fstat64(fd, status);
}

ssize_t __real_write(int fd, const void* data, size_t bytes);
ssize_t __wrap_write(int fd, const void* data, size_t bytes) {
  note_disk_call('w');
  if (strikes_file(Fault::kWrite, ENOSPC) || is_interrupted()) return -1;
  return __real_write(fd, data, transferred(bytes));
}

int __real_flock(int fd, int operation);
int __wrap_flock(int fd, int operation) {
  return strikes_file(Fault::kWrite, ENOLCK) ? -1 : __real_flock(fd, operation);
}

// These tests save thousands of times and never lose power, so they do not wait for the disk.
int __wrap_fsync(int /*fd*/) {
  note_disk_call('s');
  return strikes_file(Fault::kWrite, EIO) || is_interrupted() ? -1 : 0;
}

// Linux frees the descriptor even when it reports an error.
int __real_close(int fd);
int __wrap_close(int fd) {
  const int result = __real_close(fd);
  return strikes_file(Fault::kWrite, EIO) ? -1 : result;
}

int __real_rename(const char* from, const char* to);
int __wrap_rename(const char* from, const char* to) {
  note_disk_call('r');
  return strikes_file(Fault::kRename, EIO) ? -1 : __real_rename(from, to);
}

// ---- Threads

int __real_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                          void* argument);
int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                          void* argument) {
  if (strikes(Fault::kThread, EAGAIN)) return EAGAIN;
  const int error = __real_pthread_create(thread, attributes, body, argument);
  if (error == 0) ++threads;
  return error;
}

int __real_pthread_join(pthread_t thread, void** result);
int __wrap_pthread_join(pthread_t thread, void** result) {
  const int error = __real_pthread_join(thread, result);
  if (error == 0) --threads;
  return error;
}

}  // extern "C"
#pragma GCC visibility pop
