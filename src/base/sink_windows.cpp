// Replacing a file, on Windows. The lock on a temporary is a handle that lets nobody delete it.

#include <algorithm>
#include <cstddef>
#include <vector>

#include "base/replacement.h"
#include "base/win32.h"

namespace twite {
namespace {

// FileRenameInfoEx, of Windows 10. mingw-w64's headers hide the name.
constexpr auto kRenameWithFlags = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
constexpr DWORD kRenameReplacing = 1;
constexpr DWORD kRenameLikePosix = 2;  // Who has the old file open goes on reading it.

bool is_absent(DWORD error) {
  return error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND;
}

bool is_in_use(DWORD error) {
  return error == ERROR_ACCESS_DENIED || error == ERROR_SHARING_VIOLATION;
}

DWORD rename_handle(HANDLE file, const std::wstring& path, DWORD flags) {
  const size_t bytes = path.size() * sizeof(wchar_t);
  std::vector<FILE_RENAME_INFO> room(2 + bytes / sizeof(FILE_RENAME_INFO));
  room[0].Flags = flags;  // Its lowest byte is the older request's ReplaceIfExists.
  room[0].FileNameLength = static_cast<DWORD>(bytes);
  std::copy_n(reinterpret_cast<const std::byte*>(path.data()), bytes,
              reinterpret_cast<std::byte*>(room.data()) + offsetof(FILE_RENAME_INFO, FileName));
  const auto request = (flags & kRenameLikePosix) != 0 ? kRenameWithFlags : FileRenameInfo;
  const auto size = static_cast<DWORD>(room.size() * sizeof(FILE_RENAME_INFO));
  return SetFileInformationByHandle(file, request, room.data(), size) ? ERROR_SUCCESS
                                                                      : GetLastError();
}

void delete_at_close(HANDLE file) {
  FILE_DISPOSITION_INFO doomed{TRUE};
  SetFileInformationByHandle(file, FileDispositionInfo, &doomed, sizeof(doomed));
}

// Who may use the file. Empty where the file system does not keep that.
std::vector<std::byte> permissions_of(const std::wstring& path) {
  DWORD bytes = 0;
  GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &bytes);
  std::vector<std::byte> list(bytes);
  if (!GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, list.data(), bytes, &bytes)) {
    list.clear();
  }
  return list;
}

class WindowsReplacement final : public Replacement {
 public:
  using Replacement::Replacement;
  ~WindowsReplacement() override {
    if (file_.is_open()) delete_at_close(file_.get());
  }

  void create() {
    const bool exists = find_target();
    const size_t name_start = target_.rfind(L'\\') + 1;
    const std::string folder = win32::to_utf8(target_.substr(0, name_start));
    const std::string name = win32::to_utf8(target_.substr(name_start));
    if (name.empty()) refuse_absent_folder();
    // After a colon comes the name of a stream inside a file, which cannot be replaced.
    if (name.find(':') != std::string::npos) check(ERROR_INVALID_NAME);

    // What was private is at no time open to others.
    std::vector<std::byte> permissions;
    if (exists) permissions = permissions_of(target_);
    SECURITY_ATTRIBUTES security{sizeof(security),
                                 permissions.empty() ? nullptr : permissions.data(), FALSE};
    int denials = 0;
    choose_temporary(name, [&](const std::string& offered) {
      const win32::Path temporary = win32::long_path(folder + offered);
      check(temporary.error);
      DeleteFileW(temporary.text.c_str());  // Which works only if it was abandoned.
      win32::Handle file(CreateFileW(temporary.text.c_str(), GENERIC_WRITE | DELETE,
                                     FILE_SHARE_READ, &security, CREATE_NEW, FILE_ATTRIBUTE_NORMAL,
                                     nullptr));
      if (file.is_open()) {
        file_ = std::move(file);
        temporary_ = temporary.text;
        return true;
      }
      const DWORD error = GetLastError();
      if (is_absent(error)) refuse_absent_folder();
      // A name whose file is deleted, but still open somewhere, is denied too.
      constexpr int kMostDenials = 16;
      if (error != ERROR_FILE_EXISTS && (!is_in_use(error) || ++denials == kMostDenials)) {
        check(error);
      }
      return false;
    });
  }

  size_t write_some(const char* data, size_t bytes) override {
    DWORD count = 0;
    if (!WriteFile(file_.get(), data, static_cast<DWORD>(bytes), &count, nullptr)) {
      check(GetLastError());
    }
    if (count == 0) check(ERROR_DISK_FULL);
    return count;
  }

  void finish() override {
    // Or else closing would set the time, and the first reader would find that the file changed.
    FILETIME now{};
    GetSystemTimeAsFileTime(&now);
    SetFileTime(file_.get(), nullptr, nullptr, &now);
    if (!FlushFileBuffers(file_.get())) check(GetLastError());
  }

  void commit() override {
    // Virus scanners and indexers hold a file for a moment. The pauses add up to two seconds, of
    // which the first half second is for the rename that is atomic.
    constexpr DWORD kLastAtomicMs = 256;
    constexpr DWORD kLongestPauseMs = 1024;
    DWORD error = ERROR_SUCCESS;
    for (DWORD pause = 1;; pause *= 2) {
      error = rename_over_target();
      if (is_in_use(error) && pause > kLastAtomicMs) error = rename_target_aside();
      if (!is_in_use(error) || pause > kLongestPauseMs) break;
      Sleep(pause);
    }
    check(error);
    file_ = {};  // At once, since it keeps other writers from replacing the file.
  }

  void revoke() noexcept override { DeleteFileW(target_.c_str()); }

 private:
  void check(DWORD error) const {
    if (error != ERROR_SUCCESS) refuse(win32::error_words(error));
  }

  // Follows links, so that they stay. Gives whether a file is there.
  bool find_target() {
    const win32::Path given = win32::long_path(path());
    check(given.error);
    target_ = given.text;
    const win32::Handle old = win32::open_existing(target_, FILE_READ_ATTRIBUTES);
    if (!old.is_open()) {
      // Another writer may be replacing it just now. If it stays denied, renaming will say so.
      const DWORD error = GetLastError();
      if (!is_absent(error) && !is_in_use(error)) check(error);
      return false;
    }
    if (GetFileType(old.get()) != FILE_TYPE_DISK) refuse_device();
    BY_HANDLE_FILE_INFORMATION about{};
    if (!GetFileInformationByHandle(old.get(), &about)) check(GetLastError());
    if ((about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) refuse_folder();
    if ((about.dwFileAttributes & FILE_ATTRIBUTE_READONLY) != 0) {
      refuse("permission denied, since it is marked as read-only");
    }
    const DWORD own = GetFileAttributesW(target_.c_str());
    if (own != INVALID_FILE_ATTRIBUTES && (own & FILE_ATTRIBUTE_REPARSE_POINT) != 0) {
      std::wstring real(UNICODE_STRING_MAX_CHARS, L'\0');
      const DWORD length = GetFinalPathNameByHandleW(old.get(), real.data(), real.size(), 0);
      if (length != 0 && length < real.size()) target_ = real.substr(0, length);
    }
    return true;
  }

  DWORD rename_over_target() const {
    const DWORD error = rename_handle(file_.get(), target_, kRenameReplacing | kRenameLikePosix);
    if (error == ERROR_SUCCESS || is_in_use(error)) return error;
    return rename_handle(file_.get(), target_, kRenameReplacing);
  }

  // FAT, shared folders and Wine 8 replace no file that is open, as that of a loaded model is. They
  // do rename one. A kill between the two steps leaves the old file under the name "*.old".
  DWORD rename_target_aside() const {
    const win32::Handle old = win32::open_existing(target_, DELETE);
    if (!old.is_open()) {
      const DWORD error = GetLastError();
      return is_absent(error) ? rename_over_target() : error;
    }
    // The name stays taken until the last reader closes the file.
    const std::wstring aside = temporary_ + L'.' + std::to_wstring(GetTickCount64()) + L".old";
    if (const DWORD error = rename_handle(old.get(), aside, 0)) return error;
    const DWORD error = rename_over_target();
    if (error == ERROR_SUCCESS || rename_handle(old.get(), target_, 0) == ERROR_ALREADY_EXISTS) {
      delete_at_close(old.get());
    }
    return error;
  }

  std::wstring target_;  // Where the path's links lead.
  std::wstring temporary_;
  win32::Handle file_;
};

}  // namespace

std::unique_ptr<Replacement> Replacement::begin(const std::string& path) {
  auto file = std::make_unique<WindowsReplacement>(path);
  file->create();
  return file;
}

}  // namespace twite
