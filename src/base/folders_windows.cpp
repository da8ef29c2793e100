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

}  // namespace twite::os
