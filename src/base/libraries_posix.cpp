#include <dlfcn.h>

#include "base/libraries.h"

namespace twite::os {

Library::Library(const char* name) : handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)) {}

Library::Address Library::address_of(const char* name) const {
  return is_open() ? reinterpret_cast<Address>(dlsym(handle_, name)) : nullptr;
}

}  // namespace twite::os
