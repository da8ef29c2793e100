// What the tool needs from the operating system, beyond the standard library. Text is UTF-8.
#pragma once

#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace twite::cli {

// Text becomes a path only through this: on Windows, GCC 12's own conversion does not read UTF-8.
// path::string() does give UTF-8.
std::filesystem::path to_path(std::string_view text);

// Binary streams, or null with the cause in errno. The second refuses a file that exists.
std::FILE* open_to_read(const std::string& path);
std::FILE* open_new(const std::string& path);

// Waits until what was flushed is on the disk. Gives false with the cause in errno.
bool sync_to_disk(std::FILE* file);

bool is_terminal(std::FILE* stream);

// Text that may have more than ASCII in it goes through here, since a Windows console takes UTF-16.
void print(std::string_view text, std::FILE* stream = stdout);

// In bytes, or 0 if the system does not tell.
double physical_memory();

// From now on Ctrl-C, a request to end and the loss of the terminal call `handler`, and the process
// goes on. It is called as a signal handler, or on a thread of its own.
void on_interrupts(void (*handler)());

#ifdef _WIN32
// Gives the arguments as UTF-8, and makes the standard streams carry bytes unchanged.
std::vector<std::string> start_on_windows(int count, wchar_t** arguments);
#endif

}  // namespace twite::cli
