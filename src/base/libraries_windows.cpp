#include "base/libraries.h"
#include "base/win32.h"

namespace twite::os {

bool can_open_libraries() { return true; }

// Never from the working folder.
Library::Library(const char* name)
    : handle_(LoadLibraryExA(name, nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)) {}

Library::Address Library::address_of(const char* name) const {
  if (!is_open()) return nullptr;
  return reinterpret_cast<Address>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

}  // namespace twite::os
