// What the files for Windows share: the system's header, its handles, paths and errors.
#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

#include <string>
#include <string_view>
#include <utility>

namespace twite::win32 {

class Handle {
 public:
  Handle() = default;
  explicit Handle(HANDLE handle) : handle_(handle) {}
  Handle(Handle&& other) noexcept : handle_(std::exchange(other.handle_, INVALID_HANDLE_VALUE)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Handle() {
    if (is_open()) CloseHandle(handle_);
  }

  HANDLE get() const { return handle_; }
  bool is_open() const { return handle_ != INVALID_HANDLE_VALUE; }

 private:
  HANDLE handle_ = INVALID_HANDLE_VALUE;
};

// As on POSIX systems, others may go on to write, rename and delete a file that is open here.
constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

// Opens a file or a folder that exists. If that fails, GetLastError() says why.
Handle open_existing(const std::wstring& path, DWORD access);

// A UTF-8 path as the system wants it, or else the error that says what is wrong with it.
struct Path {
  std::wstring text;
  DWORD error = ERROR_SUCCESS;
};

// Absolute, with backslashes, and without "." or "..".
Path full_path(std::string_view path);

// The same with "\\?\" before it, which lifts the limit of 260 characters. Devices are refused.
Path long_path(std::string_view path);

std::string to_utf8(std::wstring_view text);

// Our own words, as on the other systems: FormatMessage follows the user's language.
std::string error_words(DWORD error);

}  // namespace twite::win32
