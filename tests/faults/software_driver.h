// A driver with one software device, which it lists on a thread of its own, as the real ones do.
#pragma once

#include "twite/twite.h"

namespace twite::test {

// In place of the real drivers, which may not survive a failed allocation.
void use_software_driver(twite_options* options);

}  // namespace twite::test
