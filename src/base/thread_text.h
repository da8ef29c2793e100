// A text that each thread has for itself.
//
// The library has no thread_local. On older Android, and in a library that was opened at run time,
// a thread's first use of one allocates, and aborts if that fails. And mingw-w64 frees a thread's
// variables before it runs their destructors.
#pragma once

namespace twite::os {

// Keeps a copy, or else the words "out of memory".
void set_thread_text(const char* text) noexcept;

// "" until it is set. Valid until this thread sets it again, or ends.
const char* thread_text() noexcept;

}  // namespace twite::os
