#include "support/handles.h"

#ifdef _WIN32
#include "base/win32.h"
#else
#include <fcntl.h>
#include <unistd.h>
#endif

namespace twite::test {

#ifdef _WIN32
// The handles that are files. Windows numbers handles in steps of 4.
intptr_t open_files_mark() {
  constexpr intptr_t kStep = 4;
  constexpr intptr_t kMostHandles = 2000;
  intptr_t count = 0;
  for (intptr_t number = kStep; number < kStep * kMostHandles; number += kStep) {
    if (GetFileType(reinterpret_cast<HANDLE>(number)) == FILE_TYPE_DISK) ++count;
  }
  return count;
}
#else
// The lowest free descriptor.
intptr_t open_files_mark() {
  const int fd = open("/dev/null", O_RDONLY);
  close(fd);
  return fd;
}
#endif

}  // namespace twite::test
