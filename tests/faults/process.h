// Child processes, and what a process holds.
//
// A test calls the library only in a child. So a crash fails one test and not the rest, and each
// child finds the library as an app does: with no thread started and no table made.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <new>
#include <string>

#include "base/function_ref.h"

namespace twite::test {

// Whether TWITE_FAULTS is "all", which asks for the long form of each test.
bool in_full();

// The child ends when `body` does, or with its parent. It fails if an expectation in it does.
pid_t start_child(FunctionRef<void()> body);

// Gives "" if it ended well, and otherwise how it ended.
std::string await_child(pid_t child);

inline std::string in_child(FunctionRef<void()> body) { return await_child(start_child(body)); }

inline constexpr const char* kKilled = "ended by signal 9";

// Zeroed memory that children share with their parent. It is never freed.
void* shared_bytes(size_t bytes);

template <class T>
T& shared_with_children() {
  return *new (shared_bytes(sizeof(T))) T{};
}

struct Holdings {
  int64_t heap_blocks = 0;
  int64_t buffer_bytes = 0;
  int64_t pages = 0;
  int64_t descriptors = 0;
  int64_t threads = 0;

  static Holdings now();
  Holdings operator-(const Holdings& other) const;
  bool operator==(const Holdings& other) const = default;
  std::string text() const;
};

int64_t resident_bytes();

}  // namespace twite::test
