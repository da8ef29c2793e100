#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>
#include <windows.h>

#include <atomic>
#include <cerrno>

#include "system.h"

namespace twite::cli {
namespace {

std::wstring widen(std::string_view text) {
  const int bytes = static_cast<int>(text.size());
  std::wstring wide(text.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), bytes, wide.data(), bytes));
  return wide;
}

std::string narrow(std::wstring_view wide) {
  std::string text(3 * wide.size(), '\0');
  text.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), static_cast<int>(wide.size()),
                                  text.data(), static_cast<int>(text.size()), nullptr, nullptr));
  return text;
}

HANDLE handle_of(std::FILE* stream) {
  return reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
}

// By a descriptor, since this C runtime's fopen has no mode "x".
std::FILE* open_stream(const std::string& path, int flags, const char* mode) {
  const std::wstring wide = widen(path);
  const int fd = _wopen(wide.c_str(), flags | _O_BINARY | _O_NOINHERIT, _S_IREAD | _S_IWRITE);
  if (fd < 0) {
    // It calls a folder forbidden, and a path beyond its limit absent.
    const int error = errno;
    const DWORD attributes = GetFileAttributesW(wide.c_str());
    if (attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0) {
      errno = EISDIR;
    } else {
      const bool too_long = GetFullPathNameW(wide.c_str(), 0, nullptr, nullptr) > MAX_PATH;
      errno = error == ENOENT && too_long ? ENAMETOOLONG : error;
    }
    return nullptr;
  }
  std::FILE* file = _fdopen(fd, mode);
  if (file == nullptr) _close(fd);
  return file;
}

std::atomic<void (*)()> interrupt_handler = nullptr;

BOOL WINAPI on_console_event(DWORD event) {
  interrupt_handler.load()();
  // When the console closes, the process ends as soon as this returns, or else in a few seconds.
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) Sleep(INFINITE);
  return TRUE;
}

}  // namespace

std::filesystem::path to_path(std::string_view text) { return widen(text); }

std::FILE* open_to_read(const std::string& path) { return open_stream(path, _O_RDONLY, "rb"); }

std::FILE* open_new(const std::string& path) {
  return open_stream(path, _O_WRONLY | _O_CREAT | _O_EXCL, "wb");
}

bool sync_to_disk(std::FILE* file) { return _commit(_fileno(file)) == 0; }

// isatty would say yes to NUL as well.
bool is_terminal(std::FILE* stream) {
  DWORD mode = 0;
  return GetConsoleMode(handle_of(stream), &mode) != 0;
}

void print(std::string_view text, std::FILE* stream) {
  if (!is_terminal(stream)) {
    if (!text.empty()) std::fwrite(text.data(), 1, text.size(), stream);
    return;
  }
  std::fflush(stream);
  const std::wstring wide = widen(text);
  DWORD count = 0;
  for (size_t done = 0; done < wide.size(); done += count) {
    const auto left = static_cast<DWORD>(wide.size() - done);
    if (!WriteConsoleW(handle_of(stream), &wide[done], left, &count, nullptr) || count == 0) return;
  }
}

double physical_memory() {
  MEMORYSTATUSEX status{.dwLength = sizeof(status)};
  return GlobalMemoryStatusEx(&status) ? static_cast<double>(status.ullTotalPhys) : 0;
}

void on_interrupts(void (*handler)()) {
  interrupt_handler = handler;
  SetConsoleCtrlHandler(on_console_event, TRUE);
}

std::vector<std::string> start_on_windows(int count, wchar_t** arguments) {
  for (std::FILE* stream : {stdin, stdout, stderr}) {
    if (_fileno(stream) >= 0) _setmode(_fileno(stream), _O_BINARY);
  }
  std::vector<std::string> words;
  for (int i = 0; i < count; ++i) words.push_back(narrow(arguments[i]));
  return words;
}

}  // namespace twite::cli
