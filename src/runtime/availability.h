// Whether a backend is there. A model's fallback and the doctor's report both come from here.
#pragma once

#include <optional>
#include <string>

#include "runtime/options.h"

namespace twite {

struct Absence {
  std::string reason;
  std::string cure;
};

// Nothing if this build and this device have the backend.
std::optional<Absence> why_absent(BackendKind backend);

}  // namespace twite
