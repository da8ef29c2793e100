// A text that each thread has for itself.
//
// It is not simply a thread_local string, because mingw-w64 frees a thread's variables before it
// runs their destructors. So no thread_local in the library may have a destructor.
#pragma once

namespace twite::os {

// Keeps a copy, or else the words "out of memory".
void set_thread_text(const char* text) noexcept;

// "" until it is set. Valid until this thread sets it again, or ends.
const char* thread_text() noexcept;

}  // namespace twite::os
