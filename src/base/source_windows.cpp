// Files as sources, on Windows.

#include <io.h>

#include <tuple>

#include "base/file_source.h"
#include "base/win32.h"

namespace twite {
namespace {

class WindowsSource final : public FileSource {
 public:
  using FileSource::FileSource;

  // Takes the result of the call that opened the file.
  void adopt(win32::Handle file) {
    if (!file.is_open()) refuse(win32::error_words(GetLastError()));
    file_ = std::move(file);
    require_on_disk(file_.get());
    if (!GetFileInformationByHandle(file_.get(), &opened_)) {
      refuse(win32::error_words(GetLastError()));
    }
    const bool is_folder = (opened_.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
    accept(is_folder ? Kind::kFolder : Kind::kRegular,
           int64_t{opened_.nFileSizeHigh} << 32 | opened_.nFileSizeLow);
  }

  void require_on_disk(HANDLE file) {
    if (GetFileType(file) != FILE_TYPE_DISK) accept(Kind::kOther, 0);
  }

 private:
  size_t read_some(int64_t position, void* target, size_t bytes) const override {
    OVERLAPPED where{};
    where.Offset = static_cast<DWORD>(position);
    where.OffsetHigh = static_cast<DWORD>(position >> 32);
    DWORD count = 0;
    if (ReadFile(file_.get(), target, static_cast<DWORD>(bytes), &count, &where)) return count;
    const DWORD error = GetLastError();
    if (error != ERROR_HANDLE_EOF) fail_to_read(win32::error_words(error));
    return 0;
  }

  bool has_changed() const override {
    const auto version_of = [](const BY_HANDLE_FILE_INFORMATION& file) {
      return std::tuple(file.nFileSizeHigh, file.nFileSizeLow, file.ftLastWriteTime.dwHighDateTime,
                        file.ftLastWriteTime.dwLowDateTime);
    };
    BY_HANDLE_FILE_INFORMATION now{};
    return !GetFileInformationByHandle(file_.get(), &now) || version_of(now) != version_of(opened_);
  }

  win32::Handle file_;
  BY_HANDLE_FILE_INFORMATION opened_{};
};

}  // namespace

SourcePtr open_file(const std::string& path) {
  auto source = std::make_shared<WindowsSource>(path);
  const win32::Path wide = win32::long_path(path);
  if (wide.error != ERROR_SUCCESS) source->refuse(win32::error_words(wide.error));
  source->adopt(win32::open_existing(wide.text, GENERIC_READ));
  return source;
}

SourcePtr open_descriptor(int fd, int64_t offset, int64_t length) {
  auto source = std::make_shared<WindowsSource>(fd, offset, length);
  const intptr_t number = _get_osfhandle(fd);
  if (number < 0) {
    source->refuse(
        "it is not open for reading; on Windows each C runtime has descriptors of its own, so load "
        "from a path or from memory");
  }
  const auto theirs = reinterpret_cast<HANDLE>(number);
  source->require_on_disk(theirs);
  // A duplicate would share the caller's position, which every read moves here.
  source->adopt(win32::Handle(
      ReOpenFile(theirs, GENERIC_READ, win32::kShareAll, FILE_FLAG_BACKUP_SEMANTICS)));
  return source;
}

std::string folder_of(const std::string& path) {
  const win32::Path full = win32::full_path(path);
  // Opening a file in there will say what is wrong with the path.
  if (full.error != ERROR_SUCCESS) return path.substr(0, path.find_last_of("/\\") + 1);
  std::wstring folder = full.text.substr(0, full.text.rfind(L'\\'));
  if (folder.ends_with(L':')) folder += L'\\';  // "C:" is that drive's working folder.
  return win32::to_utf8(folder);
}

}  // namespace twite
