#pragma once

#include "backends/accelerator.h"
#include "base/libraries.h"
#include "base/text.h"

namespace twite {

// For a backend that is about to open the system's library. Throws DeviceFault.
inline void require_libraries(const char* backend) {
  if (os::can_open_libraries()) return;
  throw DeviceFault{str(backend, " is out of reach of a static build, which can open no driver"),
                    "use a build that is linked to the system's C library, such as the NDK's"};
}

}  // namespace twite
