// Makes the C library's functions fail, on any thread.
#pragma once

#include <cstdint>
#include <string>

#include "base/function_ref.h"

namespace twite::test {

enum class Fault : uint8_t {
  kMemory,  // The heap, which has operator new, and mmap.
  kOpen,    // A file or a folder.
  kRead,    // A file or a folder.
  kStatus,  // stat, fstat and lstat.
  kWrite,   // write, flock, fsync and close.
  kRename,
  kInterruption,  // A signal cuts an open, a read, a write or an fsync short.
  kThread,
  kKill,  // The process gets SIGKILL just before a call on a file.
};

// Of the calls that `fault` concerns, the one numbered `index` from 0 fails; with `onward` all the
// later ones do too. Only calls made while an Exposure lives are counted.
void plan_fault(Fault fault, int64_t index, bool onward);
void end_fault();

// Since plan_fault().
int64_t calls_counted();
int64_t faults_struck();

class Exposure {
 public:
  Exposure();
  Exposure(const Exposure&) = delete;
  Exposure& operator=(const Exposure&) = delete;
  ~Exposure();
};

// What the library holds now: pages from mmap, and threads that it has not joined.
int64_t pages_mapped();
int64_t threads_unjoined();

// The writes, syncs and renames of `body`, in order, as "w", "s" and "r". A run of writes is one.
std::string disk_calls_of(FunctionRef<void()> body);

}  // namespace twite::test
