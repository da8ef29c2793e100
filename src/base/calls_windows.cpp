#include "base/win32.h"

#include "base/text.h"

namespace twite::win32 {
namespace {

constexpr size_t kLongestPath = 32767;  // In UTF-16 units, of which each takes 3 bytes at most.

bool has_too_long_a_name(std::wstring_view path) {
  constexpr size_t kLongestName = 255;
  size_t length = 0;
  for (const wchar_t unit : path) {
    length = unit == L'\\' ? 0 : length + 1;
    if (length > kLongestName) return true;
  }
  return false;
}

bool starts_with_drive(std::wstring_view path) { return path.substr(1).starts_with(L":\\"); }

}  // namespace

Handle open_existing(const std::wstring& path, DWORD access) {
  return Handle(CreateFileW(path.c_str(), access, kShareAll, nullptr, OPEN_EXISTING,
                            FILE_FLAG_BACKUP_SEMANTICS, nullptr));
}

Path full_path(std::string_view path) {
  if (path.empty()) return {.error = ERROR_FILE_NOT_FOUND};
  if (path.size() > 3 * kLongestPath) return {.error = ERROR_FILENAME_EXCED_RANGE};
  const int bytes = static_cast<int>(path.size());
  std::wstring wide(path.size(), L'\0');
  wide.resize(
      MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path.data(), bytes, wide.data(), bytes));
  if (wide.empty()) return {.error = ERROR_NO_UNICODE_TRANSLATION};

  // Another thread may change the working folder between two tries.
  for (std::wstring full(MAX_PATH, L'\0');;) {
    const DWORD length =
        GetFullPathNameW(wide.c_str(), static_cast<DWORD>(full.size()), full.data(), nullptr);
    if (length == 0) return {.error = ERROR_INVALID_NAME};
    const bool fits = length < full.size();
    full.resize(length);
    if (fits) return {std::move(full)};
  }
}

Path long_path(std::string_view path) {
  Path full = full_path(path);
  if (full.error != ERROR_SUCCESS) return full;
  std::wstring& text = full.text;
  if (text.starts_with(LR"(\\.\)")) {  // Where names such as NUL and COM1 lead, in any folder.
    if (text.size() < 5 || !starts_with_drive(text.substr(4))) return {.error = ERROR_BAD_DEVICE};
    text[2] = L'?';
  } else if (starts_with_drive(text)) {
    text.insert(0, LR"(\\?\)");
  } else if (!text.starts_with(LR"(\\?\)")) {
    text.replace(0, 2, LR"(\\?\UNC\)");
  }
  if (text.size() >= kLongestPath || has_too_long_a_name(text))
    return {.error = ERROR_FILENAME_EXCED_RANGE};
  return full;
}

std::string to_utf8(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                   bytes.data(), static_cast<int>(bytes.size()), nullptr, nullptr));
  return bytes;
}

std::string error_words(DWORD error) {
  static constexpr std::pair<DWORD, const char*> kCauses[] = {
      {ERROR_FILE_NOT_FOUND, "no such file"},
      {ERROR_PATH_NOT_FOUND, "no such file"},
      {ERROR_INVALID_DRIVE, "no such drive"},
      {ERROR_NOT_READY, "the drive is not ready"},
      {ERROR_BAD_NETPATH, "no such computer on the network"},
      {ERROR_BAD_NET_NAME, "no such shared folder"},
      {ERROR_NETNAME_DELETED, "the connection to the shared folder was lost"},
      {ERROR_ACCESS_DENIED, "permission denied"},
      {ERROR_SHARING_VIOLATION,
       "it is in use, by a program that does not share it; close it there"},
      {ERROR_LOCK_VIOLATION, "another program has locked a part of it"},
      {225 /* ERROR_VIRUS_INFECTED */, "the virus scanner has blocked it"},
      {ERROR_TOO_MANY_OPEN_FILES, "the process has too many open files"},
      {ERROR_FILENAME_EXCED_RANGE, "the path is too long"},
      {ERROR_INVALID_NAME, R"(a name in the path has one of < > : " | ? *)"},
      {ERROR_NO_UNICODE_TRANSLATION, "the path is not UTF-8, which it must be on Windows too"},
      {ERROR_BAD_DEVICE, "it is not a regular file, but Windows' name for a device or a pipe"},
      {ERROR_CANT_RESOLVE_FILENAME, "the path has a loop of symbolic links"},
      {ERROR_INVALID_HANDLE, "it is not open for reading"},
      {ERROR_CRC, "the storage reports an error"},
      {ERROR_IO_DEVICE, "the storage reports an error"},
      {ERROR_DISK_FULL, "the disk is full"},
      {ERROR_HANDLE_DISK_FULL, "the disk is full"},
      {1295 /* ERROR_DISK_QUOTA_EXCEEDED */, "the user's share of the disk is full"},
      {ERROR_FILE_TOO_LARGE, "the file would be larger than the system allows"},
      {ERROR_WRITE_PROTECT, "the file system is read-only"},
  };
  for (const auto& [number, words] : kCauses) {
    if (number == error) return words;
  }
  return str("Windows error ", error);
}

}  // namespace twite::win32
