// system.h on Windows.

#include <algorithm>
#include <bit>

#include "base/os.h"
#include "base/system.h"
#include "base/text.h"
#include "base/win32.h"

namespace twite::os {
namespace {

template <class Function>
Function* from_ntdll(const char* name) {
  const FARPROC address = GetProcAddress(GetModuleHandleW(L"ntdll.dll"), name);
  return reinterpret_cast<Function*>(reinterpret_cast<void (*)()>(address));
}

}  // namespace

std::string system_name() {
  std::string name = "Windows";
  // GetVersionEx would answer with what the program's manifest has heard of.
  OSVERSIONINFOW version{.dwOSVersionInfoSize = sizeof(version)};
  const auto get_version = from_ntdll<LONG WINAPI(OSVERSIONINFOW*)>("RtlGetVersion");
  if (get_version != nullptr && get_version(&version) == 0) {
    name +=
        str(' ', version.dwMajorVersion, '.', version.dwMinorVersion, '.', version.dwBuildNumber);
  }
  const auto wine_version = from_ntdll<const char*()>("wine_get_version");
  return wine_version != nullptr ? str(name, ", under Wine ", wine_version()) : name;
}

int little_core_count() {
  const size_t big = big_cores().ids.size();
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  if (big == 0 || GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) == 0) return 0;
  return std::max(std::popcount(allowed) - static_cast<int>(big), 0);
}

}  // namespace twite::os
