#include <memory>

#include "base/error.h"
#include "base/folders.h"
#include "base/win32.h"

namespace twite::os {

std::string user_cache_folder() {
  wchar_t path[MAX_PATH];
  const DWORD length = GetEnvironmentVariableW(L"LOCALAPPDATA", path, MAX_PATH);
  return length < MAX_PATH ? win32::to_utf8({path, length}) : "";
}

void make_folder(const std::string& path) {
  const win32::Path wide = win32::long_path(path);
  if (wide.error == ERROR_SUCCESS) CreateDirectoryW(wide.text.c_str(), nullptr);
}

std::optional<std::vector<std::string>> list_folder(const std::string& path) {
  win32::Path wide = win32::long_path(path);
  if (wide.error != ERROR_SUCCESS) return std::nullopt;
  wide.text += wide.text.ends_with(L'\\') ? L"*" : L"\\*";
  WIN32_FIND_DATAW entry;
  HANDLE found = FindFirstFileW(wide.text.c_str(), &entry);
  if (found == INVALID_HANDLE_VALUE) return std::nullopt;
  const std::unique_ptr<void, decltype(&FindClose)> search(found, FindClose);
  std::vector<std::string> names;
  do {
    names.push_back(win32::to_utf8(entry.cFileName));
  } while (FindNextFileW(found, &entry) != 0);
  const DWORD error = GetLastError();
  if (error == ERROR_NO_MORE_FILES) return names;
  fail(Code::kFile, "cannot open ", quote(path), ": ", win32::error_words(error));
}

bool may_be_file(const std::string& path) {
  const win32::Path wide = win32::long_path(path);
  if (wide.error != ERROR_SUCCESS) return false;
  const DWORD attributes = GetFileAttributesW(wide.text.c_str());
  if (attributes != INVALID_FILE_ATTRIBUTES) return (attributes & FILE_ATTRIBUTE_DIRECTORY) == 0;
  const DWORD error = GetLastError();
  return error != ERROR_FILE_NOT_FOUND && error != ERROR_PATH_NOT_FOUND &&
         error != ERROR_INVALID_NAME && error != ERROR_FILENAME_EXCED_RANGE &&
         error != ERROR_DIRECTORY && error != ERROR_ACCESS_DENIED;
}

}  // namespace twite::os
