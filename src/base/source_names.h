// The names of sources: those that a model may ask for, and those that messages show.
#pragma once

#include "base/source.h"

namespace twite {

// Fails with kInvalidModel for a path that is absolute or climbs out with "..".
void require_stays_inside(const std::string& relative);

// The same bytes, with another description.
SourcePtr named(SourcePtr source, std::string description);

}  // namespace twite
