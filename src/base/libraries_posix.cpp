#include <dlfcn.h>

#include <algorithm>

#include "base/libraries.h"

#ifdef __linux__
#include <link.h>
#include <sys/auxv.h>
#endif

namespace twite::os {

bool can_open_libraries() {
#ifdef __linux__
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* headers = reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR));
  const auto is_dynamic = [](const auto& header) { return header.p_type == PT_DYNAMIC; };
  return headers == nullptr || std::any_of(headers, headers + getauxval(AT_PHNUM), is_dynamic);
#else
  return true;
#endif
}

Library::Library(const char* name)
    : handle_(can_open_libraries() ? dlopen(name, RTLD_NOW | RTLD_LOCAL) : nullptr) {}

Library::Address Library::address_of(const char* name) const {
  return is_open() ? reinterpret_cast<Address>(dlsym(handle_, name)) : nullptr;
}

}  // namespace twite::os
